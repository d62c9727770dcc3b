"""A referral, from its appointment to its treatment."""

from datetime import timedelta

import pytest

from retinaq.shared.database.columns import now
from tests.support.camps import read_csv
from tests.support.clinics import review


def day(days):
    return str(now().date() + timedelta(days=days))


def refer(clinic, patient="P1", grade=4, **details):
    case = clinic.screen(patient, left=grade, **{"captured_on": day(-20)} | details)
    review(clinic.admin, case, left=grade).raise_for_status()
    return case


def record(clinic, referral=1, **fields):
    return clinic.admin.patch(f"/referrals/{referral}", json=fields).raise_for_status().json()


def lists(clinic):
    shows = ("open", "escalated", "missed", "untreated", "lost", "done")
    return [show for show in shows if clinic.listed("/calls", show=show)]


@pytest.mark.portable
def test_a_referral_is_followed_to_its_treatment_and_counted(clinic):
    case = refer(clinic)
    booked = record(clinic, hospital="=Aravind <b>", appointment_on=day(3))
    assert (booked["outcome"], booked["due_on"], lists(clinic)) == ("open", day(1), ["open"])
    assert "later than it is due" in clinic.admin.get("http://localhost/calls").text
    assert (record(clinic, attendance="missed")["outcome"], lists(clinic)) == ("open", ["open", "missed"])
    assert (record(clinic, appointment_on=day(0))["attendance"], lists(clinic)) == (None, ["open"])
    assert [call["note"] for call in clinic.case(case)["calls"]] == [f"Missed the appointment of {day(3)}"]
    seen = record(clinic, attended_on=day(0), hospital_left_grade=4, hospital_right_grade=0, treatment="planned")
    assert (seen["outcome"], seen["attendance"], lists(clinic)) == ("seen", "attended", ["untreated", "done"])
    assert (record(clinic, treatment="laser")["outcome"], lists(clinic)) == ("treated", ["done"])

    refer(clinic, "P2")
    refer(clinic, "P3", grade=2)
    record(clinic, 3, outcome="seen")
    pathways = clinic.admin.get("/dashboard").json()["pathways"]
    steps = ("referred", "booked", "attended", "confirmed", "treated")
    assert [[pathways[kind][step] for step in steps] for kind in ("immediate", "routine")] == [
        [2, 1, 1, 1, 1],
        [1, 0, 1, 0, 0],
    ]
    row = read_csv(clinic.admin.get("/exports/screenings.csv").text)[0]
    columns = ("hospital", "attendance", "hospital_left_grade", "hospital_right_grade", "treatment", "outcome")
    assert [row[name] for name in columns] == ["'=Aravind <b>", "attended", "4", "0", "laser", "treated"]
    for page in (f"cases/{case}", f"cases/{case}/follow-up", "calls?show=done"):
        text = clinic.admin.get(f"http://localhost/{page}").text
        assert "=Aravind &lt;b&gt;" in text and "right eye: no DR; left eye: PDR; treatment: laser" in text
    assert "Aravind" not in clinic.admin.get("/audit").text


@pytest.mark.parametrize("mending", [{"outcome": "open"}, {"attendance": None}, {"attendance": "missed"}])
def test_a_report_on_the_wrong_patient_goes_when_the_referral_is_opened_again(clinic, mending):
    refer(clinic)
    record(clinic, hospital="General", hospital_left_grade=1, treatment="laser")
    mended = record(clinic, **mending)
    shown = ("outcome", "hospital", "hospital_left_grade", "treatment", "closed_at")
    assert [mended[name] for name in shown] == ["open", "General", None, None, None]


def test_what_cannot_be_true_or_is_stale_is_refused_and_changes_nothing(clinic):
    case = refer(clinic)
    record(clinic, hospital="General")
    before = clinic.case(case)["referrals"]
    for fields, status in [
        ({}, 422),
        ({"outcome": None}, 422),
        ({"outcome": "died"}, 422),
        ({"outcome": "declined", "treatment": "laser"}, 422),
        ({"outcome": "treated", "treatment": "not_needed"}, 422),
        ({"attendance": "missed", "hospital_left_grade": 0}, 422),
        ({"attended_on": day(5)}, 422),
        ({"appointment_on": day(-365)}, 422),
        ({"appointment_on": day(3650)}, 422),
        ({"hospital_left_grade": 5}, 422),
        ({"hospital": "Other", "was": {"hospital": None}}, 409),
    ]:
        assert clinic.admin.patch("/referrals/1", json=fields).status_code == status, fields
    assert clinic.case(case)["referrals"] == before


def test_what_the_hospital_found_keeps_a_later_screening_from_being_cleared_unread(clinic):
    earlier = clinic.screen("P1", captured_on=day(-400))
    review(clinic.admin, earlier, left={"gradability": "ungradable"}).raise_for_status()
    later = clinic.screen("P1")
    record(clinic, hospital_left_grade=1)
    assert clinic.case(later)["tier"] == "clear"
    record(clinic, hospital_left_grade=3)
    assert clinic.case(later)["tier"] == "audit"


@pytest.mark.portable
def test_an_urgent_patient_who_is_unreachable_stays_escalated_until_someone_acts(clinic):
    refer(clinic)
    refer(clinic, "P2", grade=2)
    coordinator = clinic.user("coordinator", "coordinator")
    assert [record(clinic, one, outcome="unreachable")["escalated"] for one in (1, 2)] == [True, False]
    assert (clinic.listed("/calls", show="escalated"), clinic.listed("/calls", show="lost")) == (["P1"], ["P1", "P2"])
    for page in ("worklist", "calls"):
        assert "1 patient who must see" in coordinator.get(f"http://localhost/{page}").text
    assert "who must see" not in clinic.user("other", site="South").get("http://localhost/worklist").text

    assert record(clinic, appointment_on=day(1))["outcome"] == "open"
    record(clinic, outcome="unreachable")
    closing = "/referrals/1/close-escalation"
    assert clinic.admin.post(closing, json={"note": " "}).status_code == 422
    assert [clinic.admin.post(closing, json={"note": "Two visits"}).status_code for _ in range(2)] == [200, 409]
    assert (clinic.listed("/calls", show="escalated"), clinic.listed("/calls", show="lost")) == ([], ["P1", "P2"])
    record(clinic, outcome="open")
    assert record(clinic, outcome="unreachable")["escalated"]


def test_the_feed_of_changes_carries_each_step(clinic):
    case = refer(clinic)
    cursor = clinic.admin.get("/exports/changes").raise_for_status().json()["cursor"]
    for change, field, value in [
        (lambda: record(clinic, hospital="General"), "hospital", "General"),
        (lambda: record(clinic, treatment="laser"), "treatment", "laser"),
        (lambda: clinic.admin.put(f"/cases/{case}/status", json={"status": "moved"}), "patient_status", "moved"),
    ]:
        change()
        page = clinic.admin.get("/exports/changes", params={"cursor": cursor}).raise_for_status().json()
        assert [item["screening"][field] for item in page["items"]] == [value]
        cursor = page["cursor"]
