"""The gateway is a webhook of the test's own, which Apprise reaches as `json://`."""

import json
from datetime import timedelta

import pytest

from retinaq.services.messages import to_patients
from retinaq.services.messages.consent import international
from retinaq.services.operations.backup import back_up, restore
from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import consents, subscriptions
from retinaq.shared.database.register import patients
from retinaq.shared.outbox import leave_patients_to_centre
from tests.support.clinics import review
from tests.support.jobs import rows, write
from tests.support.laptops import Programme

PHONE, OTHER_PHONE = "+1 202 555 0143", "+1 202 555 0199"
EVENTS = ("patient.result", "patient.recall")


class Gateway:
    def __init__(self, clinic, courier, hook):
        self.clinic, self.courier, self.hook = clinic, courier, hook
        self.url = f"json://127.0.0.1:{hook.port}/sms?:to={{phone}}"
        courier.subscribe(self.url, *EVENTS)

    def agree(self, case, phone=PHONE, given=True):
        return self.clinic.admin.post(f"/cases/{case}/consent", json={"given": given, "phone": phone})

    def patient(self, identifier="P1", **details):
        """A case whose patient has agreed."""
        case = self.clinic.screen(identifier, **{"name": "Asha Rao", "phone": PHONE} | details)
        self.agree(case).raise_for_status()
        return case

    def read(self, case, grade):
        review(self.clinic.admin, case, left=grade).raise_for_status()

    def texts(self):
        """Of all that has been sent, after another round."""
        self.courier.go()
        return [message["message"] for message in self.hook.received]


@pytest.fixture
def gateway(clinic, courier, hook):
    return Gateway(clinic, courier, hook)


def test_a_result_gives_the_next_step_alone_and_an_urgent_patient_stays_on_the_call_list(clinic, gateway, hook):
    clinic.rules(contact="Call 104.")
    case = gateway.patient(left=4)
    assert gateway.texts() == []
    gateway.read(case, 4)
    opening = f"Eye screening of {now().date()}, for Asha Rao (P1):"
    assert gateway.texts() == [f"{opening} Please see an eye doctor at once. Call 104."]
    assert hook.received[0]["to"] == "12025550143"
    assert clinic.listed("/calls") == ["P1"]
    assert "sent" in clinic.admin.get(f"http://localhost/cases/{case}/messages").text


def test_consent_is_no_until_given_and_a_late_yes_brings_the_result_once(clinic, gateway):
    case = clinic.screen("P1", left=2, phone=PHONE)
    gateway.read(case, 2)
    assert (gateway.texts(), clinic.admin.get(f"/cases/{case}/consent").json()["given"]) == ([], False)
    assert gateway.agree(case, OTHER_PHONE).status_code == 409
    assert gateway.agree(case, None).status_code == 422
    for _ in range(2):
        assert gateway.agree(case).json()["given"]
        assert len(gateway.texts()) == 1


@pytest.mark.parametrize("change", ["withdrawn", "new number"])
def test_consent_ends_with_a_no_or_with_its_number(clinic, gateway, change):
    case = gateway.patient(left=2)
    gateway.read(case, 2)
    if change == "withdrawn":
        gateway.agree(case, None, given=False).raise_for_status()
    else:
        clinic.screen("P1", phone=OTHER_PHONE, captured_on="2020-01-01")
    assert gateway.texts() == []
    assert "not agreed" in gateway.courier.log(state="dropped")[0]["note"]


@pytest.mark.parametrize(
    ("typed", "country", "number"),
    [
        ("(202) 555-0143", "US", "+12025550143"),
        ("001 202 555 0143", "IN", "+12025550143"),
        ("+१ २०२ ५५५ ०१४३", "", "+12025550143"),
        ("202 555 0143", "", None),
        ("202 555 014", "US", None),
        ("2.02556E+09", "US", None),
        ("202 555 0143 / 202 555 0199", "US", None),
        ("202 555 0143 ext. 12", "US", None),
        ("none", "US", None),
    ],
)
def test_a_number_is_never_guessed(typed, country, number):
    assert international(typed, country) == number


def test_a_local_number_needs_the_programmes_country(clinic, gateway):
    case = clinic.screen("P1", phone="(202) 555-0143")
    assert "Programme page" in gateway.agree(case).json()["message"]
    assert clinic.admin.patch("/programme", json={"phone_country": "USA"}).status_code == 422
    clinic.rules(phone_country="us")
    assert gateway.agree(case).json()["given"]


def test_a_first_read_is_not_sent_even_when_it_refers_at_once(clinic, gateway):
    clinic.rules(second_read=True)
    case = clinic.screen("P1", left=4, phone=PHONE)
    review(clinic.user("ada"), case, left=4).raise_for_status()
    gateway.agree(case).raise_for_status()
    assert (gateway.texts(), clinic.listed("/calls")) == ([], ["P1"])
    review(clinic.user("bo"), case, left=4).raise_for_status()
    assert len(gateway.texts()) == 1


def test_a_superseded_message_is_dropped_and_the_log_holds_no_number(clinic, gateway, hook):
    amended, reopened = gateway.patient("P1"), gateway.patient("P2")
    hook.answer = lambda body: 500
    gateway.read(amended, 0)
    gateway.read(reopened, 0)
    assert gateway.texts() == [] and hook.requests
    assert "2025550143" not in json.dumps(gateway.courier.log())
    gateway.read(amended, 4)
    clinic.photograph("new.jpg", 4, patient="P2", eye="left")
    hook.answer = lambda body: 200
    [text] = gateway.texts()
    assert text.endswith("(P1): Please see an eye doctor at once.")
    assert [delivery["state"] for delivery in gateway.courier.log()] == ["dropped", "dropped", "sent"]


@pytest.mark.portable
def test_a_changed_result_is_sent_as_such_and_its_patient_is_to_be_called(clinic, gateway):
    case = gateway.patient()
    for grade, sent in ((0, 1), (1, 1), (4, 2)):
        gateway.read(case, grade)
        assert len(gateway.texts()) == sent
    first, second = gateway.texts()
    assert "screened again by" in first and "changed" not in first
    assert second.endswith("Your result has changed. Please see an eye doctor at once.")
    assert clinic.listed("/calls", show="changed") == ["P1"]


def test_nothing_reassures_a_patient_who_is_still_referred_and_old_news_is_not_sent(clinic, gateway, monkeypatch):
    gateway.read(clinic.screen("P1", left=4, captured_on="2020-01-01"), 4)
    gateway.read(gateway.patient("P1"), 0)
    assert gateway.texts() == []
    monkeypatch.setattr(to_patients, "OLDEST_RESULT", timedelta(0))
    gateway.read(gateway.patient("P2"), 2)
    assert gateway.texts() == []
    assert [delivery["note"].split()[-1] for delivery in gateway.courier.log()] == ["doctor.", "news."]


@pytest.mark.parametrize("newcomer", [{"patient": "P1", "name": "Babu Nair"}, {"patient": "p1"}])
def test_a_message_waits_while_the_patients_identity_is_in_doubt(clinic, backend, gateway, newcomer):
    case = gateway.patient(left=2)
    gateway.read(case, 2)
    clinic.photograph("other.jpg", 0, eye="left", **newcomer)
    assert gateway.texts() == []
    assert "who this patient is" in gateway.courier.log(state="waiting")[0]["note"]
    settled = {"verdict": "different", "patient": "P9"}
    clinic.admin.post(f"/patient-records/{rows(backend, patients)[-1].id}/decision", json=settled).raise_for_status()
    assert len(gateway.texts()) == 1


def test_linked_records_at_other_sites_count_and_a_doubtful_link_holds_a_message(clinic, gateway):
    gateway.read(clinic.screen("S7", left=4, site="South"), 4)
    case = gateway.patient()
    gateway.read(case, 0)
    gateway.courier.change(patients, link="9434765919/1")
    assert gateway.texts() == []
    gateway.read(case, 2)
    gateway.courier.change(patients, link_in_doubt=True)
    assert gateway.texts() == []
    gateway.courier.change(patients, link_in_doubt=False)
    assert len(gateway.texts()) == 1


def test_a_message_is_in_the_patients_language_and_the_programmes_words(clinic, gateway):
    words = {"message_opening": "नमस्ते $name,", "message_immediate": "तुरंत <b>आँख</b> के डॉक्टर से मिलें।"}
    clinic.admin.put("/wordings/hi", json=words).raise_for_status()
    clinic.admin.patch(f"/sites/{clinic.site_id('North')}", json={"language": "hi"}).raise_for_status()
    gateway.read(gateway.patient(name="$due"), 4)
    assert gateway.texts() == ["नमस्ते $due, तुरंत <b>आँख</b> के डॉक्टर से मिलें।"]


@pytest.mark.portable
def test_recall_is_sent_once_by_day_and_only_to_those_who_are_due(clinic, gateway):
    long_ago = {"captured_on": str(now().date() - timedelta(days=350))}
    gateway.patient("due", **long_ago)
    gateway.patient("urgent and unread", left=4, **long_ago)
    gateway.patient("came back", **long_ago)
    clinic.screen("came back")
    clinic.screen("never agreed", phone=PHONE, **long_ago)
    gateway.courier.change(consents, created_at=now() - timedelta(hours=12))
    assert gateway.texts() == []
    gateway.courier.change(consents, created_at=now())
    gateway.texts()
    [text] = gateway.texts()
    assert text.endswith("(due): It is time for your next eye screening.")


@pytest.mark.portable
def test_consent_follows_a_correction_and_its_undo_and_goes_with_an_erasure(clinic, backend, gateway):
    known, mistyped = clinic.screen("P1", name="Asha Rao"), gateway.patient("P11")
    corrected = clinic.admin.patch(f"/episodes/{mistyped}/patient", json={"patient": "P1"}).raise_for_status().json()

    def agreed(case):
        return clinic.admin.get(f"/cases/{case}/consent").json()["given"]

    assert agreed(known)
    clinic.admin.post(f"/corrections/{corrected['correction']}/undo").raise_for_status()
    assert (agreed(known), agreed(mistyped)) == (False, True)
    gateway.read(mistyped, 2)
    erase_patient(backend, rows(backend, patients, patients.c.identifier == "P11")[0].id)
    assert gateway.texts() == rows(backend, consents) == []


@pytest.mark.portable
def test_only_one_gateway_of_one_installation_writes_to_a_patient(clinic, backend, new_backend, gateway, tmp_path):
    def add_another(**options):
        return clinic.admin.post("/subscriptions", json={"url": gateway.url + "&x=1", "events": EVENTS} | options)

    assert add_another(site_id=clinic.site_id("North")).status_code == 409
    assert add_another(events=["case.urgent"]).status_code == 422
    back_up(backend, tmp_path)
    with new_backend() as copy:
        assert restore(copy, tmp_path).paused_gateways == 1
        assert [row.paused for row in rows(copy, subscriptions)] == [True]
    gateway.read(gateway.patient(), 4)
    write(backend, leave_patients_to_centre)
    assert gateway.texts() == []
    assert "pushes to a centre" in add_another().json()["message"]


def test_what_a_laptop_sent_before_its_first_push_the_centre_does_not_repeat(new_backend, courier_of, hook):
    with Programme(new_backend) as programme:
        laptop = programme.laptop("clinician")
        camp, centre = (Gateway(one, courier_of(one), hook) for one in (laptop, programme.centre))
        camp.read(camp.patient("before", left=4), 4)
        assert len(camp.texts()) == 1
        laptop.push()
        camp.read(camp.patient("after", left=4), 4)
        assert len(camp.texts()) == 1
        laptop.push()
        programme.centre.grade(before=4, after=4)
        assert ["(before)" in text for text in centre.texts()] == [True, False]
        assert "same next step" in centre.courier.log(state="dropped")[0]["note"]


@pytest.mark.parametrize(("status", "sent"), [("dead", 0), ("opted_out", 0), ("moved", 1)])
def test_nothing_goes_to_a_patient_who_is_dead_or_has_opted_out_at_any_site(clinic, gateway, status, sent):
    gateway.read(gateway.patient(left=4, programme_id="123456"), 4)
    elsewhere = clinic.screen("S1", site="South", programme_id="123456")
    due = gateway.patient("P2", captured_on=(now() - timedelta(days=400)).date())
    for case in (elsewhere, due):
        clinic.admin.put(f"/cases/{case}/status", json={"status": status}).raise_for_status()
    assert len(gateway.texts()) == sent


def test_the_result_of_someone_who_was_marked_dead_waits_until_they_are_said_to_be_alive(clinic, gateway):
    earlier = gateway.patient(captured_on=(now() - timedelta(days=100)).date())
    clinic.admin.put(f"/cases/{earlier}/status", json={"status": "dead"}).raise_for_status()
    gateway.read(clinic.screen("P1", left=4), 4)
    assert gateway.texts() == []
    clinic.admin.put(f"/cases/{earlier}/status", json={"status": "active"}).raise_for_status()
    assert len(gateway.texts()) == 1


def test_a_result_that_a_wrong_mark_kept_back_is_sent_once_that_is_taken_back(clinic, gateway):
    case = gateway.patient(left=4)
    gateway.read(case, 4)
    for status, sent in (("dead", 0), ("active", 1), ("opted_out", 1), ("active", 1)):
        clinic.admin.put(f"/cases/{case}/status", json={"status": status}).raise_for_status()
        assert len(gateway.texts()) == sent


@pytest.mark.parametrize(("verdict", "sent"), [("accept", 0), ("decline", 1)])
def test_nothing_is_sent_while_a_laptops_word_of_a_death_waits(new_backend, courier_of, hook, verdict, sent):
    with Programme(new_backend) as programme:
        centre, laptop = programme.centre, programme.laptop()
        gateway = Gateway(centre, courier_of(centre), hook)
        case = laptop.screen("P1", left=4, phone=PHONE)
        laptop.admin.post(f"/cases/{case}/consent", json={"given": True, "phone": PHONE}).raise_for_status()
        laptop.read("P1", left=4)
        laptop.admin.put(f"/cases/{case}/status", json={"status": "dead"}).raise_for_status()
        laptop.push()
        centre.grade(P1=4)
        assert gateway.texts() == []
        [proposal] = centre.admin.get("/proposals").json()["items"]
        centre.admin.post(f"/proposals/{proposal['id']}/verdict", json={"verdict": verdict}).raise_for_status()
        assert len(gateway.texts()) == sent
