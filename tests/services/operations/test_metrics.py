import re
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import deliveries
from retinaq.shared.database.register import episodes
from tests.support.clinics import review
from tests.support.listeners import Webhook

pytestmark = pytest.mark.portable


def metrics(clinic):
    families = text_string_to_metric_families(clinic.admin.get("http://localhost/metrics").text)
    return {" ".join([one.name, *one.labels.values()]): one.value for family in families for one in family.samples}


def test_metrics_count_who_waits_and_fall_when_they_are_seen_to(clinic, backend):
    with Webhook() as hook:
        clinic.admin.post("/subscriptions", json={"url": hook.url, "events": ["case.urgent"]}).raise_for_status()
    unread, referred, _ = clinic.screen("P1", left=4), clinic.screen("P2", left=4), clinic.screen("P3", left=2)
    review(clinic.admin, referred, left=4).raise_for_status()
    names = ("urgent_unread", "cases_overdue urgent", "cases_overdue refer", "referrals_overdue immediate")

    def counts():
        found = metrics(clinic)
        return [found[f"retinaq_{name}"] for name in names]

    assert counts() == [1, 0, 0, 0]
    with backend.database.write() as connection:
        connection.execute(update(episodes).values(waiting_since=now() - timedelta(hours=25)))
        connection.execute(update(referrals).values(due_on=now().date() - timedelta(days=1)))
        connection.execute(update(deliveries).values(created_at=now() - timedelta(hours=1)))
    assert counts() == [1, 1, 0, 1]
    late = metrics(clinic)
    assert late["retinaq_oldest_urgent_seconds"] // 3600 == 25
    assert (late["retinaq_messages_waiting"], late["retinaq_oldest_message_seconds"] // 3600) == (2, 1)
    review(clinic.admin, unread, left=4).raise_for_status()
    for outcome, escalated in (("unreachable", 1), ("seen", 0)):
        clinic.admin.patch("/referrals/1", json={"outcome": outcome}).raise_for_status()
        assert (counts(), metrics(clinic)["retinaq_referrals_escalated"]) == ([0, 0, 0, 0], escalated)


def test_every_metric_that_an_alert_names_is_served(clinic):
    rules = (Path(__file__).parents[3] / "deploy/alerts.yaml").read_text()
    served = {name.split()[0] for name in metrics(clinic)} | {"retinaq_disk_free_bytes"}  # only beside a local store
    assert set(re.findall(r"retinaq_\w+", rules)) <= served
