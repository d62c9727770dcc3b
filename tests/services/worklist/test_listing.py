from datetime import timedelta

import pytest
from sqlalchemy import update

from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from tests.support.clinics import graded, review, ungradable

ORDER = ["pdr", "severe", "oedema", "moderate, first", "moderate, second", "dark", "glaucoma", "healthy"]


def screen_one_of_each(clinic):
    findings = {
        "healthy": 0,
        "glaucoma": graded(0, other_disease="suspected glaucoma"),
        "dark": ungradable(),
        "moderate, first": 2,
        "moderate, second": 2,
        "oedema": graded(1, dme=2),
        "severe": 3,
        "pdr": 4,
    }
    return {patient: clinic.screen(patient, left=finding) for patient, finding in findings.items()}


@pytest.mark.portable
def test_every_unreviewed_episode_comes_once_in_triage_order_whatever_the_page_size(clinic):
    screen_one_of_each(clinic)
    for limit in (1, 3, 8):
        seen, cursor = [], ""
        while cursor is not None:
            page = clinic.admin.get("/worklist", params={"cursor": cursor, "limit": limit}).json()
            seen, cursor = seen + page["items"], page["next"]
        assert [item["patient"] for item in seen] == ORDER
    assert [item["tier"] for item in seen] == ["urgent"] * 2 + ["refer"] * 3 + ["ungradable", "audit", "clear"]
    assert seen[5]["grade"] is None
    assert clinic.admin.get("/worklist/counts").json()["counts"]["refer"] == 3
    assert clinic.admin.get("/worklist/urgent").json()["count"] == 2


@pytest.mark.portable
@pytest.mark.parametrize("few", [1, 1000], ids=["many matches", "few matches"])
def test_filters(clinic, monkeypatch, few):
    monkeypatch.setattr("retinaq.services.worklist.search._FEW_PATIENTS", few)
    read = clinic.screen("007", left=3, name="Meera Rao", captured_on="2024-03-01")
    clinic.screen("100%", left=2, name="आशा देवी", phone="98450 11223", captured_on="2024-05-01")
    clinic.screen("other", name="Émile", site="South", captured_on="2024-07-01")
    review(clinic.admin, read, left=3).raise_for_status()
    assert clinic.listed() == ["100%", "other"]
    assert clinic.listed(state="reviewed") == clinic.listed(search="meera") == clinic.listed(search="007") == ["007"]
    assert clinic.listed(search="%") == clinic.listed(search="आशा") == clinic.listed(search="11223") == ["100%"]
    assert (clinic.listed(search="émile"), clinic.listed(search="nobody")) == (["other"], [])
    assert clinic.listed(tier="refer") == clinic.listed(since="2024-04-01", until="2024-05-01", state="any") == ["100%"]
    assert clinic.listed(site=clinic.site_id("South")) == clinic.listed(batch=clinic.camp("South").id) == ["other"]


def test_due_dates_follow_the_rules(clinic, backend):
    for patient, grade in (("urgent", 3), ("refer", 2), ("clear", 0)):
        clinic.screen(patient, left=grade)
    with backend.database.write() as connection:
        connection.execute(update(episodes).values(waiting_since=now() - timedelta(days=2)))
    assert [item["overdue"] for item in clinic.admin.get("/worklist").json()["items"]] == [True, False, False]
    assert clinic.listed(state="overdue") == ["urgent"]
    clinic.rules(other_read_days=1)
    assert clinic.listed(state="overdue") == ["urgent", "refer"]


def test_the_audit_share_is_a_setting(clinic):
    clinic.rules(audit_percent=100)
    case = clinic.case(clinic.screen("P1"))
    assert (case["tier"], case["reason"]) == ("audit", "random audit")


@pytest.mark.parametrize(
    "query", ["cursor=nonsense", "cursor=W10=", "tier=red", "since=1/2/2024", "site=99999999999999999999", "search=%00"]
)
def test_a_bad_query_is_named(clinic, query):
    answer = clinic.admin.get(f"/worklist?{query}")
    assert answer.status_code == 422
    assert query.split("=")[0] in answer.json()["message"]
