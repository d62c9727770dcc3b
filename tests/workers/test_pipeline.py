"""The shipped model, on a healthy left eye that it was not trained on, and on IDRiD's reporting fold."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from retinaq.shared.domain import Grade, Laterality, Layer, Picture, Status, mask_name
from retinaq.shared.errors import OperatorError
from retinaq.workers.labels import read_sets
from retinaq.workers.model.folder import SHIPPED, ModelFolder
from retinaq.workers.pipeline import Pipeline
from tests.support.photograph_files import retina, saved
from tests.support.spoiled_photographs import FLAWS, HARMLESS, other_pictures

IDRID = Path(__file__).parents[3] / "shared" / "data" / "idrid"
HEALTHY = retina(1411, 1411)


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline()


@pytest.fixture(scope="module")
def assess(pipeline):
    return lambda rgb: pipeline.assess(saved(rgb, "BMP")).assessment


@pytest.fixture(scope="module")
def severe_eyes():
    if not IDRID.is_dir():
        pytest.skip("IDRiD is not in ../shared/data/idrid")
    rows = [row for row in read_sets([IDRID / "grading.csv"]) if row.fold == 0 and row.grade >= 3]
    return [np.asarray(Image.open(row.path).reduce(2)) for row in rows[:3]]


def test_a_healthy_eye_is_graded_and_measured(assess):
    found = assess(HEALTHY)
    assert (found.status, found.grade, found.dme, found.referable) == (Status.GRADED, Grade.NO_DR, 0, False)
    assert (found.eye, found.eye_confident, found.macula_visible) == (Laterality.LEFT, True, True)
    assert (found.disc_x, found.disc_y, found.fovea_x, found.fovea_y) == pytest.approx((225, 640, 705, 700), abs=35)
    assert 0.02 < found.features.vessel_calibre_mean < found.features.vessel_calibre_widest < 0.2
    assert found.features.cup_to_disc is None


def test_masks_are_kept_only_when_asked_and_agree_with_the_overlay(pipeline):
    assert set(pipeline.assess(saved(HEALTHY)).pictures) == set(Picture)
    kept = pipeline.assess(saved(HEALTHY), keep_masks=True).pictures
    pictures = {name: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE) for name, data in kept.items()}
    for bit, layer in enumerate(Layer):
        assert ((pictures[Picture.OVERLAY] >> bit & 1) == (pictures[mask_name(layer)] >= 128)).all()
    assert 0.03 < (pictures[mask_name(Layer.VESSELS)] >= 128).mean() < 0.2


@pytest.mark.parametrize("change", HARMLESS)
def test_harmless_changes_keep_the_grade(assess, change):
    found = assess(HARMLESS[change](HEALTHY))
    assert (found.grade, found.referable) == (Grade.NO_DR, False)
    assert found.eye is (Laterality.RIGHT if change == "mirrored" else Laterality.LEFT)


@pytest.mark.parametrize(
    ("flaw", "advice"),
    [
        ("blurred", "out of focus"),
        ("darkened", "too dark"),
        ("overexposed", "overexposed"),
        ("hazed", "hazy"),
        ("covered", "mostly covered"),
    ],
)
def test_a_spoiled_photograph_is_ungradable_and_says_why(assess, flaw, advice):
    found = assess(FLAWS[flaw](retina(700, 700), 0.9))
    assert (found.status, found.grade) == (Status.UNGRADABLE, None)
    assert found.reason.startswith(advice)


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_severe_eye_is_never_cleared_when_spoiled(assess, severe_eyes, flaw):
    for found in (assess(FLAWS[flaw](eye, strength)) for eye in severe_eyes for strength in (0.35, 0.75)):
        assert found.referable or found.status is Status.UNGRADABLE


@pytest.mark.parametrize("colour", [(0, 0, 0), (12, 3, 2), (120, 30, 20), (200, 110, 60)])
def test_a_dark_or_featureless_fundus_is_never_rejected(assess, colour):
    found = assess(cv2.circle(np.zeros((600, 800, 3), np.uint8), (400, 300), 290, colour, -1))
    assert (found.status, found.referable) == (Status.UNGRADABLE, False)


@pytest.mark.parametrize(("glow", "advice"), [((22, 16, 14), "too dark"), ((255, 255, 255), "overexposed")])
def test_a_flare_around_a_hidden_retina_is_never_rejected(assess, glow, advice):
    flare = cv2.circle(np.full((600, 600, 3), (255, 240, 60), np.uint8), (300, 345), 320, (240, 20, 70), -1)
    flare = cv2.GaussianBlur(cv2.circle(flare, (300, 370), 320, glow, -1), (0, 0), 6)
    found = assess(flare * cv2.circle(np.zeros_like(flare), (300, 300), 295, (1, 1, 1), -1))
    assert (found.status, found.reason.split(":")[0]) == (Status.UNGRADABLE, advice)


def test_other_pictures_get_no_grade_and_raise_no_alarm(assess):
    found = {name: assess(picture) for name, picture in other_pictures().items()}
    assert [name for name, each in found.items() if each.grade is not None or each.referable] == []
    assert {found[name].status for name in ("face", "page", "grey fundus", "china")} == {Status.REJECTED}


def test_a_field_without_the_fovea_is_graded_with_no_dme(assess):
    nasal = np.pad(HEALTHY, ((0, 0), (200, 0), (0, 0)))[250:1030, 35:815]
    found = assess(nasal * cv2.circle(np.zeros_like(nasal), (390, 390), 390, (1, 1, 1), -1))
    assert (found.status, found.dme, found.macula_visible, found.fovea_x) == (Status.GRADED, None, False, None)


def test_a_file_that_is_no_picture_is_rejected_with_its_reason(pipeline):
    found = pipeline.assess(saved(HEALTHY)[:20000]).assessment
    assert (found.status, bool(found.reason), found.model) == (Status.REJECTED, True, pipeline.models.version)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(OperatorError, match="not a model folder"):
        ModelFolder(tmp_path).check()


def test_the_shipped_weights_stay_within_40_mb():
    assert 0 < sum(file.stat().st_size for file in SHIPPED.rglob("*") if file.is_file()) <= 40e6
