"""A camera that overwrites its files, and a manifest that is typed meanwhile."""

import itertools
import os
import time
from contextlib import closing

import pytest
from rich.console import Console

from retinaq.services.client.screening import Order, Screening
from retinaq.services.client.server import Server
from retinaq.services.client.watching import ExportFolder, Watch
from retinaq.services.intake.schemas import NewBatch
from retinaq.services.intake.sources import Finder
from retinaq.shared.cameras.profiles import add_profile
from retinaq.shared.cameras.regrading import regrade_unread
from retinaq.shared.database.register import episodes, patients
from tests.support.camps import SEVERE, photograph, read_csv, served
from tests.support.clinics import graded
from tests.support.jobs import finish_job, rows, write


class Camera:
    """An export folder under `--watch`, which takes each change before the next is made."""

    def __init__(self, folder, server, api):
        self.folder, self.server, self.api = folder, server, api
        self.clock = itertools.count(int(time.monotonic()), 2)
        self.restart()

    def restart(self):
        order = Order([self.folder], NewBatch(name="camp", site="Madurai", key="k" * 16), self.folder / "results.csv")
        self.files = ExportFolder(self.folder, Finder())
        self.watch = Watch(Screening(self.server, order, [], Console(quiet=True)), self.files)

    def write(self, files):
        for name, data in files.items():
            (self.folder / name).write_bytes(data)
            os.utime(self.folder / name, (time.time(), time.time() + next(self.clock) % 1000))
        for _ in range(2):
            self.watch.send(self.files.complete_files(next(self.clock)))

    def shoot(self, patient):
        self.write({f"{side}.jpg": photograph(f"{patient}{side}") for side in "LR"})

    def type(self, *ids, sudden_loss=""):
        lines = [f"{side}.jpg,{patient},{side},{sudden_loss}" for patient in ids for side in "LR"]
        self.write({"list.csv": "\n".join(["file,patient,eye,sudden loss", *lines]).encode()})

    def get(self, path):
        return self.api.get(f"/batches/1/{path}").json()["items"]

    def owners(self):
        return [job["patient"] for job in self.get("jobs")]


@pytest.fixture
def camera(app, api, admin_token, tmp_path):
    with served(app) as url, closing(Server(url, admin_token)) as server:
        yield Camera(tmp_path, server, api)


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("typed", [["2"], ["1", "2"]])
@pytest.mark.parametrize("first", ["manifest", "photographs"])
def test_each_patient_keeps_their_own_when_files_are_overwritten(camera, backend, first, typed, restarted):
    camera.type("1")
    camera.shoot("1")
    finish_job(backend, 1, SEVERE)
    if restarted:
        camera.restart()
    steps = [lambda: camera.type(*typed), lambda: camera.shoot("2")]
    for step in steps if first == "manifest" else reversed(steps):
        step()
        assert camera.owners()[:2] == ["1", "1"]
        assert "1" not in camera.owners()[2:]
    assert (camera.owners(), camera.get("problems")) == (["1", "1", "2", "2"], [])
    assert [row.tier for row in rows(backend, episodes)] == ["urgent", "ungradable"]


def test_a_row_that_changes_a_photographs_patient_waits_for_a_person(camera, backend):
    camera.shoot("1")
    camera.type("1")
    camera.type("11", sudden_loss="yes")
    assert camera.owners() == ["1", "1"]
    assert (rows(backend, patients)[1].identifier, rows(backend, episodes)[-1].tier) == ("11", "urgent")
    waiting = [problem for problem in camera.get("problems") if problem["kind"] == "waiting_change"]
    for problem in waiting:
        camera.api.patch(f"/jobs/{problem['job']}", json={"patient": problem["patient"]}).raise_for_status()
    assert (camera.owners(), camera.get("problems")) == (["11", "11"], [])


def test_a_retake_under_the_patients_own_name_keeps_its_row(camera):
    camera.write({"list.csv": b"file,patient\n7_L.jpg,AB7", "7_L.jpg": photograph(1)})
    camera.write({"7_L.jpg": photograph(2)})
    assert camera.owners() == ["AB7", "AB7"]


def test_rows_that_a_cameras_new_profile_grades_again_are_written_again(camera, backend):
    def written():
        camera.watch.report()
        out = camera.folder / "results.csv"
        found = [(row["referable"], row["camera_profile"]) for row in read_csv(out.read_text())]
        out.unlink()  # this watch was not told to pass over it
        return found

    camera.shoot("1")
    for job_id in (1, 2):
        finish_job(backend, job_id, graded(2))
    assert written() == [("true", "")] * 2
    camera.shoot("2")
    write(backend, add_profile, 1, "dust")
    write(backend, regrade_unread, [1, 2])
    for job_id in (1, 2, 3, 4):
        finish_job(backend, job_id, graded(0))
    assert written() == [("false", "camera 1 v1")] * 4
