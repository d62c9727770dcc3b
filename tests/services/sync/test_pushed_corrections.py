"""A laptop's correction raises an alarm at once, and lowers one only when a clinician has agreed."""

import pytest

from tests.services.sync.test_follow_up import settle, waiting
from tests.support.clinics import graded
from tests.support.jobs import finish_job


def tiers(installation):
    cases = installation.admin.get("/worklist", params={"state": "any"}).json()["items"]
    return {case["patient"]: case["tier"] for case in cases}


def withdraw_sudden_loss(centre, laptop):
    laptop.screen("P1", sudden_loss=True)
    laptop.push()
    centre.grade()
    laptop.screen("P1", sudden_loss=False)
    assert tiers(laptop) == {"P1": "clear"}
    return laptop.push()


@pytest.mark.portable
def test_a_concern_that_is_withdrawn_stays_until_a_clinician_accepts(centre, laptop):
    assert withdraw_sudden_loss(centre, laptop).answers[1].waiting == ["correction"]
    first = waiting(centre)
    laptop.push()
    assert (centre.decision("P1"), waiting(centre)) == (("urgent", "immediate", None), first)
    assert "would leave this case: clear" in centre.admin.get("http://localhost/cases/1").text
    assert settle(centre, "decline").status_code == 409
    settle(centre, "accept").raise_for_status()
    laptop.push()
    assert (tiers(centre), waiting(centre)) == ({"P1": "clear"}, [])


def test_a_reading_settles_it_too(centre, laptop):
    withdraw_sudden_loss(centre, laptop)
    centre.read("P1", left=2)
    laptop.push()
    assert (tiers(centre), tiers(laptop), waiting(centre)) == ({"P1": "refer"}, {"P1": "refer"}, [])


def test_a_correction_that_the_laptop_takes_back_waits_no_longer(centre, laptop):
    withdraw_sudden_loss(centre, laptop)
    laptop.screen("P1", sudden_loss=True)
    laptop.push()
    assert (centre.case_of("P1")["reason"], waiting(centre)) == ("sudden loss of vision", [])


def test_a_clinicians_token_lowers_it_at_once(programme, centre):
    withdraw_sudden_loss(centre, programme.laptop("clinician"))
    assert (tiers(centre), waiting(centre)) == ({"P1": "clear"}, [])


@pytest.mark.portable
def test_a_moved_photograph_refers_its_new_patient_at_once_and_the_old_one_stays_referred(centre, laptop):
    laptop.screen("P1", left=4)
    laptop.screen("P2")
    laptop.read("P1", left=4)
    laptop.push()
    centre.grade()
    laptop.admin.patch("/jobs/1", json={"patient": "P2"}).raise_for_status()
    for _ in range(2):
        laptop.push()
        assert [centre.decision(patient) for patient in ("P1", "P2")] == [("urgent", "immediate", "open")] * 2
    settle(centre, "accept").raise_for_status()
    for _ in range(2):
        laptop.push()
        for one in (centre, laptop):
            assert (tiers(one), one.listed("/calls")) == ({"P1": "ungradable", "P2": "urgent"}, ["P2"])


def test_an_urgent_patient_whose_only_photograph_is_anothers_stays_in_view_until_then(centre, laptop):
    laptop.photograph("1.jpg", 4, patient="P1", eye="left")
    laptop.screen("P2")
    laptop.push()
    centre.grade(P1=4)
    laptop.admin.patch("/jobs/1", json={"patient": "P2"}).raise_for_status()
    laptop.push()
    assert tiers(centre) == {"P1": "urgent", "P2": "urgent"}
    settle(centre, "accept").raise_for_status()
    assert tiers(centre) == {"P2": "urgent"}


def test_a_mistyped_id_lowers_nothing_and_waits_for_nobody(centre, laptop):
    laptop.screen("P1", left=4)
    laptop.push()
    centre.grade(P1=4)
    laptop.admin.patch("/episodes/1/patient", json={"patient": "P10"}).raise_for_status()
    laptop.push()
    assert (tiers(centre), waiting(centre)) == ({"P10": "urgent"}, [])


def test_a_changed_eye_does_not_clear_a_patient_by_itself(centre, laptop):
    for name in ("1.jpg", "2.jpg"):
        laptop.photograph(name, 0, patient="P1", eye="left")
    laptop.push()
    for job in (1, 2):
        finish_job(centre.backend, job, graded(0))
    laptop.admin.patch("/jobs/2", json={"eye": "right"}).raise_for_status()
    laptop.push()
    assert (tiers(laptop), tiers(centre)) == ({"P1": "clear"}, {"P1": "ungradable"})
    settle(centre, "accept").raise_for_status()
    assert tiers(centre) == {"P1": "clear"}


def test_two_held_cases_that_are_merged_wait_as_one_and_as_two_again_after_an_undo(centre, laptop):
    for said in (True, False):
        for patient in ("P1", "P2"):
            laptop.screen(patient, sudden_loss=said)
        laptop.push()
        centre.grade()
    merged = centre.admin.patch("/episodes/1/patient", json={"patient": "P2"}).raise_for_status().json()
    assert (list(tiers(centre).values()), len(waiting(centre))) == (["urgent"], 1)
    centre.admin.post(f"/corrections/{merged['correction']}/undo").raise_for_status()
    assert (tiers(centre), len(waiting(centre))) == ({"P1": "urgent", "P2": "urgent"}, 2)
