"""Names that are not UTF-8, that hold commands for a terminal, or that change under `--watch`."""

import os
from contextlib import closing

import cv2
import numpy as np
import pytest
from rich.console import Console

from retinaq.services.client.screening import Order, Screening
from retinaq.services.client.server import Server
from retinaq.services.client.summary import print_visit
from retinaq.services.client.terminal import plain_console
from retinaq.services.client.watching import Watch
from retinaq.services.intake.schemas import NewBatch
from retinaq.services.intake.sources import Finder
from retinaq.shared.domain import Layer, mask_name
from tests.support.camps import Camp, photograph, served, write_files
from tests.support.clinics import graded
from tests.support.jobs import finish_job


@pytest.fixture
def server(app, admin_token):
    with served(app) as url, closing(Server(url, admin_token)) as client:
        yield client


def screening_of(server, folder, out):
    return Screening(server, Order([folder], NewBatch(name="camp"), out), [], Console(record=True, width=500))


def test_each_photograph_has_its_own_masks(server, backend, tmp_path):
    names = [os.fsdecode(name) for name in (b"Jos\xe8.jpg", b"Jos\xe9.jpg", b"a\x01.jpg", b"a\x02.jpg")]
    folder = write_files(tmp_path / "camp", {name: photograph(number) for number, name in enumerate(names)})
    screening = screening_of(server, folder, tmp_path / "results.csv")
    list(screening.send(Finder().find([folder]), screening.order.matches([]), bulk=True, ask=False))
    for job_id in range(1, 5):
        mask = cv2.imencode(".png", np.full((8, 8), job_id, np.uint8))[1].tobytes()
        finish_job(backend, job_id, graded(0), {mask_name(Layer.DISC): mask})
    screening.write_results()
    assert screening.write_masks(tmp_path / "masks") == []
    written = {path.name: cv2.imread(str(path)).max() for path in (tmp_path / "masks").iterdir()}
    stems = ["Josè.jpg", "José.jpg", "a\ufffd.jpg.job-3", "a\ufffd.jpg"]
    assert written == {f"{stem}.disc.png": job_id for job_id, stem in enumerate(stems, 1)}


def test_no_command_in_a_name_reaches_the_terminal(server, api, capsys):
    camp = Camp(api)
    camp.send("a.jpg", patient="7\x9b2J")
    print_visit(plain_console(), next(server.visits(camp.id)))
    assert "7\ufffd2J" in capsys.readouterr().out


def test_a_watch_tells_at_once_of_a_renamed_file_and_of_one_that_is_rejected(server, tmp_path):
    folder = write_files(tmp_path / "export", {"101_left.jpg": photograph(1)})
    screening = screening_of(server, folder, tmp_path / "results.csv")
    watch = Watch(screening, None)

    def said_of(sources):
        watch.send(sources)
        watch.report()
        return screening.console.export_text()

    assert "new name" not in said_of(Finder().find([folder]))
    (folder / "101_left.jpg").rename(folder / "102_left.jpg")
    assert "102_left.jpg is 101_left.jpg under a new name" in said_of(Finder().find([folder]))
    listed = Finder().find([write_files(folder, {"103_left.jpg": photograph(3)}) / "103_left.jpg"])
    (folder / "103_left.jpg").rename(folder / "103_right.jpg")
    assert "103_left.jpg is rejected: the file cannot be opened" in said_of(listed)


def test_a_watch_outlasts_results_that_cannot_be_written(server, tmp_path):
    folder = write_files(tmp_path / "export", {"101_left.jpg": photograph(1)})
    screening = screening_of(server, folder, tmp_path / "unplugged" / "results.csv")
    watch = Watch(screening, None)
    watch.send(Finder().find([folder]))
    watch.report()
    assert "cannot be written" in screening.console.export_text()
