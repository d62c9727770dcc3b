"""A camera's dust, from upload to regrade, through a real runner, store and database."""

from dataclasses import replace

import pytest

from retinaq.services.operations import backup, consistency
from retinaq.shared.database.cameras import camera_profiles
from tests.support.cameras import Worker, send, specks
from tests.support.camps import Camp
from tests.support.clinics import clinic, review
from tests.support.jobs import admit, rows

__all__ = ["clinic"]
DUST, NEW_DUST = specks(1), specks(2, 8)


def camera(clinic):
    [only] = clinic.admin.get("/cameras").json()["items"]
    return only


def outcomes(camp):
    return {(job["result"]["camera_profile"], job["result"]["referable"]) for job in camp.jobs().values()}


@pytest.mark.portable
def test_a_first_batch_ends_under_the_learned_profile_which_is_backed_up(clinic, backend, new_backend, tmp_path):
    camp, worker = clinic.camp(), Worker(backend, DUST)
    read, *_ = send(camp, range(32), DUST)
    *early, in_flight = admit(backend)
    for ticket in early:
        worker.runner.run(ticket)
    assert clinic.listed(tier="refer", limit=100) and camera(clinic)["specks"] == 0  # first results do not wait
    review(clinic.admin, clinic.admin.get(f"/jobs/{read}").json()["episode"], 2, 0).raise_for_status()

    # One photograph is being graded without the profile, while another worker learns it.
    slow = Worker(backend, DUST)
    stage = slow.runner._run_stage
    slow.runner._run_stage = lambda *given: (stage(*given), worker.look())[0]
    slow.runner.run(in_flight)
    assert (camp.get()["finished"], camera(clinic)["specks"]) == (1, len(DUST))
    worker.finish()

    results = {job["id"]: job["result"] for job in camp.jobs().values()}
    assert (results[read]["camera_profile"], results.pop(read)["referable"]) == ("", True)
    assert {(one["camera_profile"], one["referable"]) for one in results.values()} == {("camera 1 v1", False)}
    assert (camp.get()["finished"], camera(clinic)["photographs"]) == (32, 32)

    [profile] = rows(backend, camera_profiles)
    assert backup.back_up(backend, tmp_path / "backup").faults == []
    with new_backend() as restored:
        assert backup.restore(restored, tmp_path / "backup").faults == []
        assert rows(restored, camera_profiles) == [profile]
        assert restored.store.get(profile.marks_key) == backend.store.get(profile.marks_key)
        assert consistency.check(restored).faults == []

    backend.store.delete(profile.marks_key)
    assert consistency.check(backend).faults == [f"a camera's profile: {profile.marks_key} is missing"]
    [late] = send(camp, [40], DUST)
    Worker(backend).finish()
    assert (clinic.admin.get(f"/jobs/{late}").json()["status"], camera(clinic)["specks"]) == ("graded", 0)


def test_the_profile_follows_dust_that_stays_comes_and_goes(clinic, backend):
    worker = Worker(backend, DUST)

    def day(first, spots, patients=30):
        camp, before = Camp(clinic.admin, site="North"), worker.graded
        send(camp, range(first, first + patients), spots)
        worker.grade()
        waited = camp.get()["finished"] < patients
        worker.finish()
        assert camp.get()["finished"] == patients
        return waited, worker.graded - before, outcomes(camp), camera(clinic)["specks"]

    assert day(0, DUST) == (True, 60, {("camera 1 v1", False)}, 12)
    assert day(30, DUST) == (True, 30, {("camera 1 v1", False)}, 12)  # a glance finds nothing new
    assert day(60, (), patients=16) == (False, 16, {("camera 1 v1", False)}, 0)
    worker.watched = NEW_DUST
    assert day(76, NEW_DUST, patients=20)[2:] == ({("camera 1 v2", False)}, pytest.approx(8, abs=1))
    assert clinic.admin.get(camera(clinic)["dust_picture"].removeprefix("/api/v1")).content.startswith(b"\x89PNG")
    worker.watched = DUST
    assert day(96, DUST, patients=1)[2] == {("camera 1 v2", False)}  # taken before the cleaning, and sent late


def test_with_learning_off_the_model_alone_grades(clinic, backend):
    camp = clinic.camp()
    send(camp, range(30), DUST)
    worker = Worker(replace(backend, settings=backend.settings.replace(learn_cameras=False)), DUST)
    worker.finish()
    assert (worker.graded, outcomes(camp), camp.get()["finished"]) == (30, {("", True)}, 30)
    assert (camera(clinic)["photographs"], camera(clinic)["specks"]) == (30, 0)
