"""`retinaq train` on drawn lesions, for a few steps: enough to show that each way yields a model that can be served."""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from retinaq.workers.model.folder import DETAIL, GRADER, MAGNIFIER, SHIPPED, SURVEY, TEACHER, ModelFolder
from retinaq.workers.pipeline import Pipeline
from tests.support.photograph_files import retina, saved
from tests.support.stack import retinaq

NETWORKS = {SURVEY, DETAIL, MAGNIFIER, GRADER}
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the train extra")
IN_SMALL_BATCHES = """
from unittest import mock
from retinaq.services.cli.main import main
with mock.patch.multiple("retinaq.workers.training.recipe", _BATCH={batch}, _BAGS=4):
    with mock.patch("retinaq.workers.training.teacher._SIDE", 128):
        main()
"""


@pytest.fixture(scope="module")
def camp(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("camp"), np.random.default_rng(0)
    grades = ["file,grade,fold,disc_x,disc_y,fovea_x,fovea_y"]
    for number in range(24):
        pixels, blots = retina().copy(), np.zeros((512, 512), np.uint8)
        for place in random.integers(110, 400, (60 * (number % 2), 2)):
            cv2.circle(blots, place.tolist(), int(random.integers(2, 7)), 255, -1)
        pixels[blots > 0] = pixels[blots > 0] * (0.8, 0.55, 0.6)
        (folder / f"{number}.jpg").write_bytes(saved(pixels, quality=95))
        grades.append(f"{number}.jpg,{3 * (number % 2)},{1 + (number >= 20)},82,232,256,254")
    (folder / "reporting.jpg").write_bytes(b"never to be opened")
    (folder / "labels.csv").write_text("\n".join([*grades, "reporting.jpg,4,0,,,,"]))
    cv2.imwrite(str(folder / "blots.png"), blots)
    cv2.imwrite(str(folder / "disc.png"), cv2.circle(np.zeros_like(blots), (82, 232), 35, 255, -1))
    (folder / "masks.csv").write_text(
        "file,ma,he,ex,se,vessels,disc,cup,fold\n23.jpg,,blots.png,,,blots.png,disc.png,disc.png,2"
    )
    return folder


def in_small_batches(*arguments, batch=4):
    """The same command and the same steps, each over fewer pictures."""
    command = [sys.executable, "-P", "-c", IN_SMALL_BATCHES.format(batch=batch), *map(str, arguments)]
    # The Hub's client overflows on a timeout of many days, which an environment may set to mean "never".
    environment = os.environ | {"HF_HUB_ETAG_TIMEOUT": "600"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


def trained(out, *arguments, by=retinaq):
    """The networks that differ from the shipped ones."""
    done = by("train", *arguments, "--out", out)
    assert done.returncode == 0, done.stderr
    assert ("Referable patients referred" in done.stdout) == ("--recalibrate" in arguments)
    assert Pipeline(out).assess(saved(retina())).assessment.model == ModelFolder(out).version != ModelFolder().version
    return {name for name in NETWORKS if (out / name).read_bytes() != (SHIPPED / name).read_bytes()}


def test_recalibrating_changes_the_thresholds_and_no_network(camp, tmp_path):
    assert trained(tmp_path, camp, "--recalibrate") == set()
    assert ModelFolder(tmp_path).calibration.cuts != ModelFolder().calibration.cuts


@needs_torch
@pytest.mark.parametrize("beside", [(), ("--fine-tune",)])
def test_the_calibration_alone_can_be_fitted_in_full(camp, tmp_path, beside):
    assert trained(tmp_path, camp, *beside, "--part", "calibration") == set()
    assert ModelFolder(tmp_path).calibration.poor != ModelFolder().calibration.poor


@needs_torch
def test_fine_tuning_changes_only_the_grader(camp, tmp_path):
    assert trained(tmp_path, camp, "--fine-tune", "--steps", 3) == {GRADER}


@needs_torch
def test_fine_tuning_can_take_other_networks(camp, tmp_path):
    parts = "--part", "survey", "--part", "detail", "--part", "magnifier"
    changed = trained(tmp_path, camp, camp / "masks.csv", "--fine-tune", *parts, "--steps", 3, by=in_small_batches)
    assert changed == NETWORKS - {GRADER}


@needs_torch
def test_training_afresh_rebuilds_every_network(camp, tmp_path):
    assert trained(tmp_path, camp, camp / "masks.csv", "--steps", 3, by=in_small_batches) == NETWORKS


@needs_torch
def test_a_teacher_is_never_served_and_teaches_the_grader_and_the_detail_network(camp, tmp_path):
    sets, briefly = (camp, camp / "masks.csv", "--steps", 3), partial(in_small_batches, batch=1)
    assert trained(tmp_path / "teacher", *sets, "--part", "teacher", by=briefly) == set()
    lesson = "--fine-tune", "--part", "grader", "--part", "detail", "--teacher", tmp_path / "teacher"
    assert trained(tmp_path / "pupils", *sets, *lesson, "--from", tmp_path / "teacher", by=briefly) == {GRADER, DETAIL}
    assert not (tmp_path / "pupils" / TEACHER).exists()


@needs_torch
def test_a_folder_with_no_teacher_is_refused_before_any_training(camp, tmp_path):
    done = retinaq("train", camp, "--fine-tune", "--teacher", SHIPPED, "--out", tmp_path / "model")
    assert (done.returncode, "holds no teacher" in done.stderr, (tmp_path / "model").exists()) == (1, True, False)


def test_the_model_to_start_from_is_never_overwritten(camp):
    done = retinaq("train", camp, "--recalibrate", "--out", SHIPPED)
    assert (done.returncode, "another folder" in done.stderr) == (1, True)
