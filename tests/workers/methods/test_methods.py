import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from retinaq.shared.domain import Layer, Method, Status
from retinaq.workers.artefact import pack, unpack
from retinaq.workers.grading.calibration import exceedance
from retinaq.workers.methods import METHODS, load
from retinaq.workers.methods.common.published_method import CUTS
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.segmentation.layers import LESIONS, THRESHOLD
from tests.workers.methods import drawings

each_method = pytest.mark.parametrize("method", METHODS)


def segmented(method, field, anatomy):
    steps = load(method)
    return unpack(pack(steps.segment(unpack(pack(steps.enhance(field))), anatomy)))


def chances(method, field, anatomy):
    steps = load(method)
    return exceedance(steps.grade(steps.describe(segmented(method, field, anatomy), anatomy)))


def test_every_method_but_the_default_is_here():
    assert set(METHODS) == set(Method) - {Method.DEFAULT}


@each_method
def test_drawn_lesions_are_found_by_kind_and_nothing_else_is(method):
    layers = segmented(method, drawings.retina(diseased=True), drawings.anatomy())
    drawn = {Layer.HARD_EXUDATES: drawings.EXUDATES, Layer.SOFT_EXUDATES: []}
    if method is not Method.DFIR:
        drawn |= {Layer.MICROANEURYSMS: drawings.DOTS, Layer.HAEMORRHAGES: drawings.BLOTS}
    for kind, centres in drawn.items():
        found = cv2.connectedComponentsWithStats(np.uint8(layers[kind] >= THRESHOLD))[3][1:]
        assert len(found) == len(centres), kind
        assert all(np.hypot(*(found - centre).T).min() < 2 for centre in centres), kind


@each_method
def test_vessels_and_the_disc_are_not_lesions(method):
    layers = segmented(method, drawings.retina(diseased=False), drawings.anatomy())
    assert max(layers[kind].max() for kind in LESIONS if kind in layers) < THRESHOLD


@each_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fill", [0, 255, "noise"])
def test_a_picture_with_nothing_in_it_passes_every_step(method, fill):
    """Segmentation and features run before the pipeline decides that a picture cannot be graded."""
    pixels = (
        np.random.default_rng(0).integers(256, size=(512, 512, 3)) if fill == "noise" else np.full((512, 512, 3), fill)
    )
    assert np.isfinite(chances(method, drawings.field_of(np.uint8(pixels)), drawings.anatomy(in_view=False))).all()


@each_method
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("height", [0, 0.002, 0.02])
def test_a_sliver_of_a_field_passes_every_step(method, height):
    sliver = np.array([[0, 0.5], [1, 0.5], [1, 0.5 + height], [0, 0.5 + height]])
    field = replace(drawings.retina(diseased=True), outline=sliver)
    assert np.isfinite(chances(method, field, drawings.anatomy())).all()


@pytest.fixture(scope="module")
def eyes(demo):
    """The demo's healthy eye, and one with bleeds and exudates."""
    return [(demo / f"synthetic-{patient}_right.jpg").read_bytes() for patient in (1, 3)]


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline()


@each_method
def test_the_shipped_parameters_refer_a_diseased_eye_through_the_pipeline(pipeline, eyes, method):
    healthy, diseased = (pipeline.assess(eye, method).assessment for eye in eyes)
    assert (diseased.status, diseased.method, diseased.model) == (Status.GRADED, method, load(method).version)
    assert diseased.referable and diseased.p_referable > healthy.p_referable + 0.3
    assert diseased.features.hard_exudates.count > healthy.features.hard_exudates.count


def test_a_model_folder_overrides_only_the_methods_that_it_has(tmp_path):
    shutil.copytree(load(Method.DFIR).folder, tmp_path / Method.DFIR)
    (tmp_path / Method.DFIR / CUTS).write_text('{"referable": 0.125, "flagged": 0.25}')
    assert load(Method.DFIR, tmp_path).cuts.referable == 0.125
    assert load(Method.DFIR, tmp_path).version != load(Method.DFIR).version
    assert load(Method.BPN, tmp_path).version == load(Method.BPN).version


def test_serving_needs_no_training_library():
    code = "import sys, retinaq.workers.methods; sys.exit(bool({'tensorflow', 'keras', 'sklearn'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
