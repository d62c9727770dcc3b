import threading
from datetime import timedelta

import pytest

from retinaq.services.messages import sending, to_staff
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import deliveries, subscriptions
from tests.support.clinics import graded, review
from tests.support.jobs import finish_job, rows
from tests.support.stack import wait_for


def test_a_failure_is_logged_and_tried_again_under_the_same_id(clinic, courier, hook):
    courier.subscribe(hook.url, "case.urgent")
    clinic.screen("P1", left=4)
    hook.answer = lambda body: 503
    courier.go()
    [delivery], [destination] = courier.log(), clinic.admin.get("/subscriptions").json()["items"]
    assert (delivery["state"], delivery["attempts"], delivery["note"]) == ("waiting", 1, "It answered 503.")
    assert (destination["waiting"], destination["trouble"]) == (1, "It answered 503.")
    hook.answer = lambda body: 200
    courier.go()
    courier.go()
    assert [(delivery["state"], delivery["attempts"]) for delivery in courier.log()] == [("sent", 2)]
    assert len({headers["webhook-id"] for headers, _ in hook.requests}) == 1


def test_a_redirect_is_not_followed(clinic, courier, hook):
    courier.subscribe(hook.url, "case.urgent")
    clinic.screen("P1", left=4)
    hook.answer = lambda body: 307
    courier.go()
    assert (len(hook.requests), courier.log()[0]["note"]) == (1, "It answered 307.")


@pytest.mark.portable
def test_one_refused_message_blocks_no_other_and_is_given_up_after_a_week(clinic, backend, courier, hook):
    courier.subscribe(hook.url, "case.urgent")
    refused, other = clinic.screen("P1", left=4), clinic.screen("P2", left=4)
    hook.answer = lambda body: 400 if body["data"]["case"] == refused else 204
    courier.change(deliveries, created_at=now() - timedelta(days=8))
    courier.go()
    courier.go(later=False)
    assert len(hook.requests) == 1
    assert all(row.next_try_at > now() + timedelta(minutes=4) for row in rows(backend, deliveries))
    for _ in range(9):
        courier.go()
    assert [event["data"]["case"] for event in hook.received] == [other]
    [failed] = courier.log(state="failed")
    hook.answer = lambda body: 204
    clinic.admin.post(f"/deliveries/{failed['id']}/retry").raise_for_status()
    courier.go(later=False)
    assert [delivery["state"] for delivery in courier.log()] == ["sent", "sent"]
    assert clinic.admin.post(f"/deliveries/{failed['id']}/retry").status_code == 409


def test_a_clock_that_was_ahead_holds_nothing_back(clinic, courier, hook):
    courier.subscribe(hook.url, "case.urgent")
    clinic.screen("P1", left=4)
    courier.change(deliveries, next_try_at=now() + timedelta(days=400))
    courier.change(subscriptions, lease_until=now() + timedelta(days=400))
    courier.go(later=False)
    assert hook.types() == ["case.urgent"]


@pytest.mark.portable
def test_while_a_destination_hangs_results_are_stored_and_no_second_courier_sends(clinic, courier, hook):
    destination = courier.subscribe(hook.url, "case.urgent")["id"]
    clinic.screen("P1", left=4)
    hook.gate.clear()
    first = threading.Thread(target=sending.send_due, args=[courier.backend, destination])
    first.start()
    wait_for(lambda: hook.requests)
    assert clinic.case(clinic.screen("P2", left=4))["tier"] == "urgent"
    sending.send_due(courier.backend, destination)
    assert (len(hook.requests), first.is_alive()) == (1, True)
    hook.gate.set()
    first.join()
    assert len(hook.received) == 2


@pytest.mark.portable
def test_a_bulk_upload_makes_one_message_to_a_person(clinic, backend, courier, mail):
    courier.subscribe(mail.url, "case.urgent", "batch.finished", link="https://eyes.example.org")
    for job in clinic.camp().send(*(f"{number}_left.jpg" for number in range(100, 116))):
        courier.go()
        finish_job(backend, job, graded(4))
    assert mail.received == []
    courier.go()
    courier.go()
    assert mail.subjects() == ["retinaq: 16 urgent cases, 1 batch finished"]
    text = mail.received[0].get_content()
    assert "https://eyes.example.org/worklist?tier=urgent" in text and "no. 10, and more" in text


def test_an_urgent_case_waits_neither_for_another_upload_nor_for_ever_for_its_own(clinic, courier, mail):
    courier.subscribe(mail.url, "case.urgent")
    clinic.photograph("stuck.jpg", None, site="South")
    case = clinic.screen("P1", left=4, name="Asha Rao")
    courier.go()
    assert mail.received[0].get_content().split() == f"1 urgent case: no. {case} http://localhost/cases/{case}".split()
    clinic.screen("P2", left=4, site="South")
    courier.go()
    assert len(mail.received) == 1
    courier.change(deliveries, created_at=now() - to_staff.LONGEST_HOLD)
    courier.go()
    assert len(mail.received) == 2


def test_news_that_is_not_urgent_is_gathered(clinic, courier, mail):
    courier.subscribe(mail.url, "case.decided")
    for patient in "ABC":
        review(clinic.admin, clinic.screen(patient, left=2), left=2).raise_for_status()
        courier.go()
    courier.change(subscriptions, last_sent_at=now() - to_staff.QUIET)
    courier.go()
    assert mail.subjects() == ["retinaq: 1 case decided", "retinaq: 2 cases decided"]
