import json
from datetime import timedelta

import pytest
from standardwebhooks import Webhook

from retinaq.shared.database.batches import batches
from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import batch_arrivals, deliveries
from retinaq.shared.database.register import episodes
from retinaq.shared.jobs import leases
from tests.support.clinics import graded, review
from tests.support.jobs import admit, finish_job, rows


def test_without_a_destination_nothing_is_written(clinic, backend):
    review(clinic.admin, clinic.screen("P1", left=4), left=4).raise_for_status()
    assert rows(backend, deliveries) == rows(backend, batch_arrivals) == []


@pytest.mark.portable
def test_a_webhook_is_signed_and_holds_ids_but_no_particulars(clinic, courier, hook):
    events = ["case.urgent", "case.decided", "batch.finished"]
    secret = courier.subscribe(hook.url, *events, link="https://eyes.example.org/")["secret"]
    case = clinic.screen("ZX-77", left=4, right=3, name="Asha Rao", phone="+91 98765 43210")
    courier.go()
    review(clinic.admin, case, left=4, right=3, note="Asha is anxious").raise_for_status()
    courier.go()

    assert hook.types() == ["case.urgent", "batch.finished", "case.decided"]
    urgent, finished, decided = (Webhook(secret).verify(body, headers)["data"] for headers, body in hook.requests)
    ids = {"case": case, "site": clinic.site_id("North"), "batches": [clinic.camp().id]}
    link = f"https://eyes.example.org/cases/{case}"
    assert urgent == ids | {"tier": "urgent", "state": "unread", "advice": "immediate", "link": link}
    assert decided == urgent | {"state": "reviewed"}
    assert (finished["batch"], finished["total"], finished["counts"]["graded"]) == (clinic.camp().id, 2, 2)
    said = json.dumps([hook.received, courier.log()])
    assert not [word for word in ("ZX-77", "Asha", "98765 ", "North", ".jpg") if word in said]


def test_an_event_stands_or_falls_with_its_transaction(clinic, backend, courier, hook):
    courier.subscribe(hook.url, "case.urgent")
    clinic.photograph("1_left.jpg", None)
    [ticket] = admit(backend)

    def finish(connection):
        leases.claim(connection, ticket, timedelta(minutes=1))
        assert leases.finish(connection, ticket, graded(4), None)

    with pytest.raises(ZeroDivisionError), backend.database.write() as connection:
        finish(connection)
        raise ZeroDivisionError
    assert courier.log() == []
    with backend.database.write() as connection:
        finish(connection)
    assert [delivery["event"] for delivery in courier.log()] == ["case.urgent"]


def test_a_case_is_urgent_by_its_history_by_a_reading_and_when_it_comes_back(clinic, courier, hook):
    courier.subscribe(hook.url, "case.urgent")
    by_history = clinic.screen("P1", sudden_loss=True)
    by_reading = clinic.screen("P2", left=2)
    review(clinic.admin, by_reading, left=4).raise_for_status()
    clinic.photograph("again.jpg", 0, patient="P2", eye="left")
    courier.go()
    heard = [(event["data"]["case"], event["data"]["state"]) for event in hook.received]
    assert heard == [(by_history, "unread"), (by_reading, "reviewed"), (by_reading, "unread")]


def test_a_first_read_decides_nothing_and_an_amendment_or_outcome_is_told_apart(clinic, courier, hook):
    courier.subscribe(hook.url, "case.decided")
    clinic.rules(second_read=True)
    case = clinic.screen("P1", left=2)
    review(clinic.user("ada"), case, left=2).raise_for_status()
    assert courier.log() == []
    review(clinic.user("bo"), case, left=2).raise_for_status()
    clinic.rules(second_read=False)
    review(clinic.admin, case, left=4).raise_for_status()
    clinic.admin.patch("/referrals/2", json={"outcome": "seen"}).raise_for_status()
    assert [delivery["data"]["advice"] for delivery in courier.log()] == ["routine", "immediate"]


@pytest.mark.portable
def test_each_deadline_is_announced_once_and_only_to_its_own_site(clinic, courier, hook):
    unread, referred = clinic.screen("P1", left=4), clinic.screen("P2", left=4)
    clinic.screen("P3", left=2)
    clinic.screen("P4", left=4, site="South")
    review(clinic.admin, referred, left=4).raise_for_status()
    courier.subscribe(hook.url, "case.overdue", "referral.overdue", "case.urgent", site_id=clinic.site_id("North"))
    clinic.screen("P5", left=4, site="South")
    courier.go()
    assert hook.received == []
    courier.change(episodes, waiting_since=now() - timedelta(hours=25))
    courier.change(referrals, due_on=now().date() - timedelta(days=1))
    courier.go()
    courier.go()
    heard = sorted((event["type"], event["data"]["case"]) for event in hook.received)
    assert heard == [("case.overdue", unread), ("referral.overdue", referred)]


@pytest.mark.portable
def test_a_batch_is_finished_once_for_each_spell_of_work(clinic, backend, courier, hook):
    first, second = clinic.camp().send("1_left.jpg", "1_right.jpg")
    courier.subscribe(hook.url, "batch.finished")
    finish_job(backend, first)
    courier.go()
    assert hook.received == []
    finish_job(backend, second)
    courier.go()
    clinic.camp().send("1_left.jpg")  # the same file again
    courier.go()
    assert [event["data"]["total"] for event in hook.received] == [2]

    courier.change(batches, chosen=4)
    clinic.photograph("2_left.jpg", 0)
    courier.go()
    assert len(hook.received) == 1
    clinic.photograph("2_right.jpg", 0)
    courier.go()
    assert [event["data"]["total"] for event in hook.received] == [2, 4]


def test_an_urgent_referral_that_ends_unreachable_is_escalated_once_and_without_delay(clinic, courier, hook, mail):
    for destination in (hook, mail):
        courier.subscribe(destination.url, "referral.escalated", "case.decided")
    for patient, grade in (("P1", 4), ("P2", 2)):
        review(clinic.admin, clinic.screen(patient, left=grade), left=grade).raise_for_status()
    courier.go()
    for referral in (1, 2, 1):
        clinic.admin.patch(f"/referrals/{referral}", json={"outcome": "unreachable"}).raise_for_status()
    courier.go(later=False)
    assert [(event["type"], event["data"]["referral"]) for event in hook.received[2:]] == [("referral.escalated", 1)]
    assert mail.subjects()[1:] == ["retinaq: 1 urgent patient unreachable"]
