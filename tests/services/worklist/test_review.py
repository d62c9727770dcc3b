from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import update

from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.jobs.backlog import regrade_batch
from tests.support.clinics import graded, review, ungradable
from tests.support.jobs import finish_job

UNGRADABLE, ABSENT = {"gradability": "ungradable"}, {"gradability": "absent"}


def standing(clinic, case):
    found = clinic.case(case)
    return found["state"], found["tier"], [(referral["action"], referral["outcome"]) for referral in found["referrals"]]


def test_a_case_gives_the_evidence_in_words_and_the_earlier_screenings(clinic):
    earlier = clinic.screen("P1", captured_on="2023-01-01")
    case = clinic.case(clinic.screen("P1", left=graded(3, dme=2, probabilities=[0, 0.05, 0.35, 0.5, 0.1])))
    photograph = case["photographs"][0]
    assert "20 haemorrhages in 4 quadrants" in photograph["evidence"]
    assert "exudate 0.4 disc diameters from the fovea" in photograph["evidence"]
    assert photograph["doubt"] == "Uncertain: could be moderate NPDR"
    assert (case["eyes"]["left"]["suggested"]["grade"], case["recommended"]) == (3, "immediate")
    assert [screening["id"] for screening in case["other_screenings"]] == [earlier]


def test_the_clinician_outranks_the_model_and_both_are_kept(clinic, backend):
    case = clinic.screen("P1", left=4)
    assert review(clinic.user("asha"), case, left=1).json()["action"] == "recall"
    found = clinic.case(case)
    assert (found["state"], found["tier"], found["grade"], clinic.listed()) == ("reviewed", "clear", 1, [])
    assert (found["photographs"][0]["assessment"]["grade"], found["reviews"][0]["reader"]) == (4, "Dr Asha")

    regrade_batch(clinic.backend.database, clinic.camp().id)
    finish_job(backend, found["photographs"][0]["id"], graded(3))
    assert standing(clinic, case) == ("reviewed", "clear", [])


@pytest.mark.parametrize(
    ("model", "read", "tier", "action"),
    [
        (0, 4, "urgent", "immediate"),
        (0, {"grade": 1, "dme": 2}, "refer", "immediate"),
        (0, 2, "refer", "routine"),
        (ungradable(), UNGRADABLE, "ungradable", "dilated_exam"),
        (ungradable(flagged=True, referable=True), UNGRADABLE, "urgent", "immediate"),
        (4, ABSENT, "urgent", "immediate"),
        (4, {"grade": 4, "dme": 0, "treatment": "stable"}, "refer", "routine"),
    ],
)
def test_a_decision_opens_the_referral_that_it_calls_for(clinic, model, read, tier, action):
    case = clinic.screen("P1", left=model)
    review(clinic.admin, case, left=read).raise_for_status()
    assert standing(clinic, case) == ("reviewed", tier, [(action, "open")])


def test_a_milder_referral_needs_a_reason_and_an_impossible_reading_is_refused(clinic):
    case = clinic.screen("P1", left=4)
    assert "refer at once" in review(clinic.admin, case, left=4, action="recall").json()["message"]
    assert "needs a grade" in review(clinic.admin, case, left={}).json()["message"]
    assert review(clinic.admin, case, left=UNGRADABLE | {"grade": 0}).status_code == 422
    assert review(clinic.admin, case, left=5).status_code == 422
    assert standing(clinic, case) == ("unread", "urgent", [])
    assert review(clinic.admin, case, left=4, action="recall", note="Under hospital care").status_code == 201


def test_an_absent_eye_lets_the_other_decide(clinic):
    at_camp, by_reader = (clinic.photograph(f"{patient}_right.jpg", 0)["episode"] for patient in ("P1", "P2"))
    assert clinic.case(at_camp)["reason"] == "left eye missing"
    clinic.admin.put(f"/cases/{at_camp}/absent", json={"left": True, "right": False}).raise_for_status()
    review(clinic.admin, by_reader, left=ABSENT).raise_for_status()
    assert [clinic.case(case)["tier"] for case in (at_camp, by_reader)] == ["clear", "clear"]


def test_a_photograph_that_joins_reopens_the_case_and_leaves_its_referral_open(clinic):
    case = clinic.screen("P1", left=2)
    review(clinic.admin, case, left=2)
    clinic.photograph("P1_right_2.jpg", 0)
    assert standing(clinic, case) == ("unread", "refer", [("routine", "open")])
    assert [photograph["is_new"] for photograph in clinic.case(case)["photographs"]] == [False, False, True]
    review(clinic.admin, case, left=3)
    assert standing(clinic, case) == ("reviewed", "urgent", [("routine", "withdrawn"), ("immediate", "open")])


def test_a_review_of_a_case_that_has_changed_is_refused(clinic):
    case = clinic.screen("P1")
    opened = clinic.case(case)["version"]
    clinic.photograph("P1_right_2.jpg", 4)
    assert review(clinic.admin, case, version=opened).status_code == 409
    assert standing(clinic, case) == ("unread", "urgent", [])


def test_a_photograph_still_being_graded_is_not_signed_off(clinic, backend):
    case = clinic.screen("P1")
    late = clinic.photograph("P1_right_2.jpg", None)
    assert review(clinic.admin, case).json()["state"] == "unread"
    finish_job(backend, late["id"], graded(4))
    assert standing(clinic, case) == ("unread", "urgent", [])


@pytest.mark.portable
def test_a_patient_once_found_referable_is_never_cleared_unread(clinic):
    first = clinic.screen("P1", left=2, captured_on="2022-01-01")
    second = clinic.screen("P1", captured_on="2023-01-01")
    assert clinic.case(second)["tier"] == "clear"
    review(clinic.admin, first, left=2)
    third = clinic.screen("P1", captured_on="2024-01-01")
    assert [clinic.case(case)["tier"] for case in (second, third)] == ["audit", "audit"]
    review(clinic.admin, third)
    assert standing(clinic, first) == ("reviewed", "refer", [("routine", "open")])


def test_a_misspelt_name_does_not_clear_a_patient_once_found_referable(clinic):
    review(clinic.admin, clinic.screen("P1", name="Meera", captured_on="2022-01-01"), left=2)
    again = clinic.case(clinic.screen("P1", name="Mira"))
    assert (again["variant"], again["tier"]) == (1, "audit")
    assert clinic.case(clinic.screen("P1", site="South"))["tier"] == "clear"


def test_a_claim_keeps_others_out_until_it_is_released_or_lapses(clinic, backend):
    case, (asha, ravi) = clinic.screen("P1", left=3), map(clinic.user, ("asha", "ravi"))
    assert asha.post("/worklist/next").json()["id"] == case
    ravi.delete(f"/cases/{case}/claim")
    assert ravi.post("/worklist/next").json()["id"] is None
    assert review(ravi, case).json()["message"] == "Dr Asha is reading this case."
    assert clinic.case(case)["claimant"] == "Dr Asha"
    with backend.database.write() as connection:
        connection.execute(update(episodes).values(claimed_until=now() - timedelta(seconds=1)))
    assert ravi.post("/worklist/next").json()["id"] == case
    ravi.delete(f"/cases/{case}/claim")
    assert asha.put(f"/cases/{case}/claim").status_code == 204


@pytest.mark.portable
def test_readers_who_ask_at_once_get_different_cases(clinic):
    cases = {clinic.screen(f"P{number}", left=3) for number in range(4)}
    readers = [clinic.user(f"reader{number}") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda reader: reader.post("/worklist/next").json()["id"], readers)) == cases


def test_the_next_case_passes_over_the_skipped_the_pending_and_the_cleared(clinic):
    urgent, clear = clinic.screen("P1", left=3), clinic.screen("P2")
    clinic.screen("P3", left=None, right=None)
    upcoming = [
        clinic.admin.get("/worklist/next", params=query).json() for query in ({}, {"skip": urgent}, {"tier": "clear"})
    ]
    assert [case["id"] for case in upcoming] == [urgent, None, clear]


def test_a_second_read_is_blind_and_by_someone_else(clinic):
    clinic.rules(second_read=True)
    case, (asha, ravi) = clinic.screen("P1", left=2), map(clinic.user, ("asha", "ravi"))
    review(asha, case, left=2, note="first reader's note")
    assert review(asha, case, left=2).status_code == 409
    assert asha.post("/worklist/next").json()["id"] is None
    assert "first reader's note" in asha.get(f"/cases/{case}").text
    shown = ravi.get(f"/cases/{case}").json()
    assert (shown["blind"], shown["reviews"], shown["referrals"]) == (True, [], [])
    assert review(ravi, case, left=2).json()["state"] == "reviewed"
    assert standing(clinic, case) == ("reviewed", "refer", [("routine", "open")])


@pytest.mark.portable
def test_an_urgent_first_read_refers_at_once_and_an_arbitrator_has_the_last_word(clinic):
    clinic.rules(second_read=True)
    case, (asha, ravi, lena) = clinic.screen("P1"), map(clinic.user, ("asha", "ravi", "lena"))
    review(asha, case, left=4)
    assert clinic.listed("/calls") == ["P1"]
    assert clinic.admin.get(f"/cases/{case}/letter").json()["reader"] == "Read by Dr Asha."
    assert (ravi.get("/calls").json()["items"], ravi.get(f"/cases/{case}/letter").status_code) == ([], 409)

    review(ravi, case, left=1)
    assert standing(clinic, case) == ("arbitration", "urgent", [("immediate", "open")])
    assert review(ravi, case, left=1).status_code == 409
    assert [read["reading"]["left"]["grade"] for read in lena.get(f"/cases/{case}").json()["reviews"]] == [4, 1]
    review(lena, case, left=2)
    assert standing(clinic, case) == ("reviewed", "refer", [("immediate", "withdrawn"), ("routine", "open")])


def test_switching_the_second_read_off_strands_no_case(clinic):
    clinic.rules(second_read=True)
    case = clinic.screen("P1", left=2)
    review(clinic.admin, case, left=2)
    clinic.rules(second_read=False)
    assert review(clinic.admin, case, left=2).json()["state"] == "reviewed"
