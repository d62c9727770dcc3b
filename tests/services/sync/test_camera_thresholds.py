import pytest

from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.domain import Status
from tests.support.jobs import finish_job, rows
from tests.support.scored_cameras import ScoredCamera, scored


def grade_arrivals(centre, score, **changes):
    for job in rows(centre.backend, jobs, jobs.c.status == Status.QUEUED):
        finish_job(centre.backend, job.id, scored(score, **changes))


def thresholds_at(installation):
    return installation.admin.get("/cameras/1/figures").json()["camera_thresholds"]


@pytest.mark.portable
def test_what_a_laptop_lowered_holds_at_the_centre_until_its_administrator_undoes_it(centre, laptop):
    camera = ScoredCamera(laptop)
    camera.screen(0.08)
    lowered = camera.give(0.05)
    assert "same thresholds" in laptop.push().cameras[1]
    grade_arrivals(centre, 0.08)
    assert (thresholds_at(centre), centre.case_of("North512x1")["tier"]) == (lowered, "refer")
    assert laptop.push().cameras == {}

    [change] = centre.admin.get("/cameras/1/calibrations").json()["items"]
    centre.admin.post(f"/cameras/1/calibrations/{change['id']}/undo").raise_for_status()
    laptop.push()
    assert thresholds_at(laptop) is thresholds_at(centre) is None


def test_a_raise_stays_on_the_laptop_and_push_says_so(centre, laptop):
    camera = ScoredCamera(laptop)
    camera.screen(0.14)
    raised = camera.give(0.3)
    assert "do not hold at the centre" in laptop.push().cameras[1]
    grade_arrivals(centre, 0.14, model="second")
    assert "another model" in laptop.push().cameras[1]
    assert (thresholds_at(laptop), thresholds_at(centre)) == (raised, None)


def test_a_sender_cannot_raise_a_threshold_by_lying_about_the_models(centre, laptop):
    ScoredCamera(laptop).screen(0.2)
    laptop.push()
    [batch] = rows(laptop.backend, batches)
    setting = {"camera": {"referable": 0.8, "flagged": 0.8}, "model": {"referable": 0.9, "flagged": 0.9}}
    camera = {"model": "", "serial": "", "width": 512, "height": 512, "diameter": 1, "known_marks": None}
    lie = {"model": "first", "setting": setting, "made_at": "2025-01-01T00:00:00Z"}
    centre.admin.post("/sync/cameras", json=camera | {"batch": batch.key, "thresholds": lie}).raise_for_status()
    grade_arrivals(centre, 0.2)
    assert (centre.case_of("North512x1")["tier"], thresholds_at(centre)) == ("refer", None)
