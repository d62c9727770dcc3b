"""Only a picture that the model is made for can clear an eye, and each other kind is told its true fault."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from retinaq.workers import grade
from tests.support.photograph_files import retina, saved
from tests.support.spoiled_photographs import UNFIT

CASES = Path(__file__).parents[4] / "shared" / "data" / "cases"
DISC, FOVEA = np.array([225.0, 640]), np.array([705.0, 700])


@pytest.mark.parametrize(
    ("kind", "status", "named"),
    [
        ("thumbnail of 160 px", "ungradable", "too small"),
        ("thumbnail of 320 px", "ungradable", "too small"),
        ("two in one", "rejected", "several photographs"),
        ("four in one", "rejected", "several photographs"),
        ("flare on the fovea", "ungradable", "glare"),
        ("shadow on the fovea", "ungradable", "shadow"),
        ("no disc", "ungradable", "disc is not in view"),
        ("red and blue swapped", "ungradable", "colours"),
    ],
)
def test_an_unfit_picture_of_a_healthy_eye_gets_no_grade(kind, status, named):
    found = grade(saved(UNFIT[kind](retina(1411, 1411), DISC, FOVEA), "BMP"))
    assert (found.status, found.grade, named in found.reason) == (status, None, True), found.reason


@pytest.mark.parametrize("kind", ["thumbnail of 320 px", "two in one", "flare on the fovea"])
def test_an_unfit_picture_of_a_severe_eye_still_raises_the_alarm(demo, kind):
    severe = cv2.imread(demo / "synthetic-4_left.jpg", cv2.IMREAD_COLOR_RGB)
    found = grade(saved(UNFIT[kind](severe, DISC, FOVEA), "BMP"))
    assert (found.grade, found.referable) == (None, True)


def test_a_fovea_on_the_edge_of_the_field_is_no_view_of_the_macula():
    square = np.pad(retina(1411, 1411), ((0, 0), (200, 0), (0, 0)))[240:1100, 70:930]
    found = grade(saved(square * cv2.circle(np.zeros_like(square), (430, 430), 430, (1, 1, 1), -1), "BMP"))
    assert not found.macula_visible


@pytest.mark.skipif(not CASES.is_dir(), reason="the misread files are not in ../shared/data/cases")
@pytest.mark.parametrize(
    ("name", "status", "named"),
    [
        ("thumbnail_160px_IDRiD_135", "ungradable", "too small"),
        ("flare_on_fovea_IDRiD_260", "ungradable", "glare"),
        ("no_disc_periphery_IDRiD_260", "ungradable", "macula"),
        ("widefield_lookalike_IDRiD_140", "ungradable", "wider"),
        ("four_up_IDRiD_131", "rejected", "several photographs"),
        ("red_blue_swapped_IDRiD_012", "ungradable", "colours"),
    ],
)
def test_files_that_once_cleared_an_eye(name, status, named):
    found = grade(CASES / f"{name}.jpg")
    assert (found.status, named in found.reason) == (status, True), found.reason
