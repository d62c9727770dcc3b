"""How far a regrade that nobody asked for lets a patient fall."""

import pytest

from retinaq.shared.cameras.regrading import regrade_unread
from retinaq.shared.jobs.backlog import regrade_batch
from tests.support.clinics import clinic, graded, review, ungradable
from tests.support.jobs import finish_job, write

__all__ = ["clinic"]


def regrade(clinic, case, grade=0):
    job_ids = [photograph["id"] for photograph in clinic.case(case)["photographs"]]
    assert write(clinic.backend, regrade_unread, job_ids) == 2
    for job_id in job_ids:
        finish_job(clinic.backend, job_id, graded(grade))
    return clinic.case(case)["tier"]


def print_slip(clinic, case):
    clinic.admin.get(f"/cases/{case}/slip").raise_for_status()


@pytest.mark.portable
def test_a_flagged_patient_stays_referred_through_every_profile_until_a_reader_decides(clinic):
    case = clinic.screen("a", left=3)
    assert [regrade(clinic, case), regrade(clinic, case)] == ["refer", "refer"]
    assert clinic.case(case)["reason"] == "left eye: flagged before the camera's dust was removed"
    review(clinic.admin, case).raise_for_status()
    assert clinic.case(case)["tier"] == "clear"


def test_a_regrade_that_a_person_asks_for_stands_by_itself(clinic):
    case = clinic.screen("a", left=3)
    regrade(clinic, case)
    regrade_batch(clinic.backend.database, clinic.camp().id)
    for photograph in clinic.case(case)["photographs"]:
        finish_job(clinic.backend, photograph["id"], graded(0))
    assert clinic.case(case)["tier"] == "clear"


@pytest.mark.parametrize(
    ("before", "printed", "tier"),
    [(2, False, "clear"), (2, True, "audit"), (ungradable(), True, "audit"), (0, True, "clear")],
)
def test_one_who_is_cleared_after_a_slip_said_otherwise_is_read(clinic, before, printed, tier):
    case = clinic.screen("a", left=before)
    if printed:
        print_slip(clinic, case)
    assert regrade(clinic, case) == tier


def test_it_can_raise_an_alarm(clinic):
    assert regrade(clinic, clinic.screen("a"), grade=4) == "urgent"


def test_what_a_clinician_has_read_is_not_graded_again(clinic):
    case = clinic.screen("a", left=2)
    review(clinic.admin, case, 2, 0).raise_for_status()
    later = clinic.photograph("a_again.jpg", 0, patient="a", eye="left")
    job_ids = [photograph["id"] for photograph in clinic.case(case)["photographs"]]
    assert write(clinic.backend, regrade_unread, job_ids) == 1
    assert clinic.admin.get(f"/jobs/{later['id']}").json()["status"] == "queued"
