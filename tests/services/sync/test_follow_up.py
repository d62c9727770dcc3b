from datetime import timedelta

import pytest

from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import consents
from tests.support.jobs import add_row, rows


def waiting(centre):
    return centre.admin.get("/proposals").raise_for_status().json()["items"]


def settle(centre, verdict):
    [proposal] = waiting(centre)
    return centre.admin.post(f"/proposals/{proposal['id']}/verdict", json={"verdict": verdict})


def outcomes(*installations):
    return [one.decision("P1")[2] for one in installations]


def refer(laptop, grade=4):
    laptop.screen("P1")
    laptop.read("P1", left=grade)


@pytest.mark.portable
@pytest.mark.parametrize(("verdict", "outcome"), [("accept", "treated"), ("decline", "open")])
def test_an_outcome_waits_for_a_clinician(centre, laptop, verdict, outcome):
    refer(laptop)
    laptop.end_referral("P1", "treated")
    for _ in range(2):
        laptop.push()
        assert (outcomes(centre, laptop), centre.listed("/calls")) == (["open", "treated"], ["P1"])
    for page in ("proposals", "cases/1"):
        assert "Referral (refer at once): treated" in centre.admin.get(f"http://localhost/{page}").text
    assert 'href="/proposals"' in centre.admin.get("http://localhost/worklist").text
    settle(centre, verdict).raise_for_status()
    assert centre.admin.post("/proposals/1/verdict", json={"verdict": "accept"}).status_code in (404, 409)
    for _ in range(2):
        laptop.push()
        assert (outcomes(centre, laptop), waiting(centre)) == ([outcome] * 2, [])


def test_a_clinicians_token_ends_a_referral_and_any_token_opens_it_again(programme, centre):
    laptop = programme.laptop("clinician")
    refer(laptop)
    laptop.end_referral("P1", "seen")
    laptop.push()
    assert outcomes(centre, laptop) == ["seen", "seen"]
    laptop.token = centre.token("uploader")
    laptop.end_referral("P1", "open")
    laptop.push()
    assert outcomes(centre, laptop) == ["open", "open"]


def test_the_centres_outcome_comes_back_and_is_not_sent_again_as_the_laptops(centre, laptop):
    refer(laptop)
    laptop.push()
    for outcome in ("seen", "open"):
        centre.end_referral("P1", outcome)
        laptop.push()
        laptop.push()
        assert (outcomes(centre, laptop), waiting(centre)) == ([outcome] * 2, [])


def test_an_outcome_that_the_laptop_takes_back_waits_no_longer(centre, laptop):
    refer(laptop)
    laptop.end_referral("P1", "seen")
    laptop.push()
    laptop.end_referral("P1", "open")
    laptop.push()
    assert (outcomes(centre, laptop), waiting(centre)) == (["open", "open"], [])


def test_the_outcome_of_a_routine_referral_does_not_end_an_urgent_one(programme, centre):
    laptop = programme.laptop("clinician")
    refer(laptop, grade=2)
    laptop.push()
    centre.grade()
    centre.read("P1", left=4)
    laptop.end_referral("P1", "seen")
    laptop.push()
    laptop.push()
    assert centre.decision("P1") == laptop.decision("P1") == ("urgent", "immediate", "open")
    assert [call["note"] for call in centre.case_of("P1")["calls"]] == [
        "An earlier referral (routine referral) ended: seen"
    ]


def test_an_absent_eye_waits_and_one_that_is_there_after_all_does_not(centre, laptop):
    case = laptop.photograph("1.jpg", 0, patient="P1", eye="right")["episode"]

    def record(left):
        laptop.admin.put(f"/cases/{case}/absent", json={"left": left, "right": False}).raise_for_status()
        laptop.push()
        centre.grade()
        return centre.decision("P1")[0]

    for _ in range(2):
        assert record(left=True) == "ungradable"
        settle(centre, "accept").raise_for_status()
        laptop.push()
        assert centre.decision("P1")[0] == laptop.decision("P1")[0] == "clear"
        assert (record(left=False), waiting(centre)) == ("ungradable", [])


def test_a_reading_cannot_clear_a_patient_by_calling_an_eye_absent(centre, laptop):
    laptop.photograph("1.jpg", 0, patient="P1", eye="right")
    laptop.read("P1", left={"gradability": "absent"})
    laptop.push()
    centre.grade()
    assert (centre.decision("P1")[0], len(waiting(centre))) == ("ungradable", 1)
    centre.read("P1", left={"gradability": "ungradable"})
    assert waiting(centre) == []


def test_consent_to_messages_goes_once(centre, laptop):
    case = laptop.screen("P1")
    add_row(laptop.backend, consents, episode_id=case, user_id=1, created_at=now(), phone="+919876543210", given=True)
    laptop.push()
    laptop.push()
    assert [(one.phone, one.given) for one in rows(centre.backend, consents)] == [("+919876543210", True)]


def record(installation, **fields):
    referral = installation.case_of("P1")["referrals"][-1]
    installation.admin.patch(f"/referrals/{referral['id']}", json=fields).raise_for_status()


def course(installation, *names):
    return [installation.case_of("P1")["referrals"][-1][name] for name in names]


def day(days):
    return str(now().date() + timedelta(days=days))


@pytest.mark.portable
def test_a_booking_applies_at_once_and_the_hospitals_report_waits(centre, laptop):
    refer(laptop)
    record(laptop, hospital="General", appointment_on=day(0))
    record(laptop, hospital_left_grade=4, treatment="laser")
    names = ("hospital", "appointment_on", "hospital_left_grade", "treatment", "outcome")
    for _ in range(2):
        laptop.push()
        assert course(centre, *names) == ["General", day(0), None, None, "open"]
    assert "left eye: PDR; treatment: laser" in centre.admin.get("http://localhost/proposals").text
    settle(centre, "accept").raise_for_status()
    record(centre, hospital_right_grade=2)
    for _ in range(2):
        laptop.push()
        for one in (centre, laptop):
            assert course(one, *names, "hospital_right_grade") == ["General", day(0), 4, "laser", "treated", 2]
    assert waiting(centre) == centre.case_of("P1")["calls"] == []


def test_bookings_made_apart_are_joined_and_one_that_is_replaced_unseen_is_noted(centre, laptop):
    refer(laptop)
    laptop.push()
    record(centre, hospital="General", appointment_on=day(1))
    record(laptop, appointment_on=day(2))
    for _ in range(2):
        laptop.push()
        assert [course(one, "hospital", "appointment_on") for one in (centre, laptop)] == [["General", day(2)]] * 2
    assert [call["note"] for call in centre.case_of("P1")["calls"]] == [
        f"Booked before a laptop changed it: General, {day(1)}"
    ]


def test_a_report_fills_the_gaps_of_an_outcome_that_the_centre_recorded_later(centre, laptop):
    refer(laptop)
    laptop.push()
    record(laptop, hospital_left_grade=4, hospital_right_grade=0, treatment="planned")
    record(centre, hospital_right_grade=1, outcome="treated")
    laptop.push()
    settle(centre, "accept").raise_for_status()
    assert course(centre, "hospital_left_grade", "hospital_right_grade", "outcome") == [4, 1, "treated"]


def test_an_unreachable_urgent_patient_is_escalated_while_the_outcome_waits(centre, laptop):
    centre.admin.post("/subscriptions", json={"url": centre.url, "events": ["referral.escalated"]}).raise_for_status()
    refer(laptop)
    laptop.end_referral("P1", "unreachable")
    for _ in range(2):
        laptop.push()
        assert (outcomes(centre), centre.listed("/calls", show="escalated")) == (["open"], ["P1"])
    assert [one["event"] for one in centre.admin.get("/deliveries").json()["items"]] == ["referral.escalated"]
    settle(centre, "decline").raise_for_status()
    assert centre.listed("/calls", show="escalated") == []
