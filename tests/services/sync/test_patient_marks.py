"""A patient's status and interval, between laptop and centre."""

import pytest

from retinaq.shared.database.clinic import patient_marks
from tests.services.sync.test_follow_up import refer, settle, waiting
from tests.support.jobs import rows


def mark(installation, status, case=1):
    installation.admin.put(f"/cases/{case}/status", json={"status": status}).raise_for_status()


def standing(*installations):
    return [(one.case_of("P1")["patient_status"], one.decision("P1")[2]) for one in installations]


@pytest.mark.portable
@pytest.mark.parametrize(("verdict", "end"), [("accept", ("dead", "died")), ("decline", ("active", "open"))])
def test_a_death_waits_for_a_clinician(centre, laptop, verdict, end):
    refer(laptop)
    mark(laptop, "dead")
    for _ in range(2):
        laptop.push()
        assert standing(centre, laptop) == [("active", "open"), ("dead", "died")]
    assert "The patient is marked dead" in centre.admin.get("http://localhost/proposals").text
    settle(centre, verdict).raise_for_status()
    for _ in range(2):
        laptop.push()
        assert (standing(centre, laptop), waiting(centre)) == ([end] * 2, [])
    assert len(rows(centre.backend, patient_marks)) == (verdict == "accept")


@pytest.mark.parametrize("accepted", [False, True])
def test_a_wrong_mark_is_taken_back_at_once(centre, laptop, accepted):
    refer(laptop)
    mark(laptop, "dead")
    laptop.push()
    if accepted:
        settle(centre, "accept").raise_for_status()
    mark(laptop, "active")
    laptop.push()
    assert (standing(centre, laptop), waiting(centre)) == ([("active", "open")] * 2, [])


def test_the_centres_marks_come_back_and_a_laptop_takes_back_only_what_it_knew_of(centre, laptop):
    refer(laptop)
    laptop.push()
    for status, outcome in (("dead", "died"), ("active", "open")):
        mark(centre, status)
        laptop.push()
        assert standing(centre, laptop) == [(status, outcome)] * 2
    mark(centre, "opted_out")
    mark(laptop, "moved")
    mark(laptop, "active")
    laptop.push()
    assert (standing(centre, laptop), waiting(centre)) == ([("opted_out", "open")] * 2, [])


def test_a_mark_on_a_patient_with_two_cases_goes_once_and_they_can_then_be_forgotten(programme, centre):
    laptop = programme.laptop("clinician")
    laptop.screen("P1", captured_on="2024-01-01")
    mark(laptop, "moved", laptop.screen("P1"))
    assert laptop.forget() == {"P1": None}
    assert [centre.case(case)["patient_status"] for case in (1, 2)] == ["moved", "moved"]
    assert len(rows(centre.backend, patient_marks)) == 1


def test_a_camp_that_photographs_someone_marked_dead_at_the_centre_brings_them_back(centre, laptop):
    earlier = centre.screen("P1", left=4, captured_on="2024-01-01")
    centre.read("P1", left=4)
    mark(centre, "dead")
    laptop.screen("P1")
    laptop.push()
    assert (centre.case(earlier)["death_in_doubt"], centre.listed("/calls")) == (True, ["P1"])
    assert laptop.case_of("P1")["patient_status"] == "active"


def test_a_shorter_interval_applies_and_a_longer_one_waits(centre, laptop):
    def after(months):
        laptop.admin.put("/cases/1/recall", json={"months": months}).raise_for_status()
        laptop.push()
        return [one.case(1)["recall_months"] for one in (centre, laptop)]

    laptop.screen("P1")
    assert (after(6), after(None), after(3), after(24)) == ([6, 6], [6, None], [3, 3], [3, 24])
    settle(centre, "decline").raise_for_status()
    laptop.push()
    assert laptop.case(1)["recall_months"] == 3
