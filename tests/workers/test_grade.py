"""`retinaq.workers.grade`, as a researcher calls it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import retinaq.workers
from retinaq.services.intake.results_csv import COLUMNS
from retinaq.shared.domain import Method, Stage
from retinaq.workers import grade
from retinaq.workers.pipeline import Pipeline


def printed_by(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | environment).split()


def test_the_shipped_weights_find_the_disease_in_the_demo(demo):
    healthy, moderate, severe = (grade(demo / f"synthetic-{eye}.jpg") for eye in ("1_right", "3_right", "4_left"))
    assert (healthy.grade, healthy.referable) == (0, False)
    assert (moderate.grade >= 2, moderate.referable, moderate.dme) == (True, True, 2)
    assert (severe.grade >= 2, severe.flagged) == (True, True)
    assert min(severe.features.haemorrhages.count, severe.features.hard_exudates.count) >= 10


def test_a_healthy_eye_that_is_wholly_out_of_focus_asks_for_a_retake_and_is_not_urgent(demo):
    found = grade(demo / "synthetic-5_left.jpg")
    assert (found.status, found.flagged, found.referable) == ("ungradable", False, False)


def test_a_path_its_text_and_its_bytes_give_one_result_under_the_names_of_the_csv(demo):
    path = demo / "synthetic-3_right.jpg"
    assert grade(path) == grade(str(path)) == grade(path.read_bytes())
    assert [name for name in COLUMNS if not hasattr(grade(path), name)] == ["file", "patient"]


def test_what_is_no_photograph_is_rejected():
    assert grade(b"a letter").status == "rejected"


@pytest.mark.parametrize("method", [Method.DEFAULT, Method.BPN])
def test_stages_on_different_workers_give_the_result_of_one(demo, method):
    data = original = (demo / "synthetic-3_right.jpg").read_bytes()
    for stage in Stage:
        output = Pipeline().run(stage, method, data)
        data = output.artefact
    assert output.assessment == grade(original, method)


def test_the_stage_folders_hold_only_what_grades_by_default(demo):
    code = "import sys; from retinaq.workers import grade; grade(sys.argv[1]); print(*sys.modules)"
    imported, root = set(printed_by(code, demo / "synthetic-1_right.jpg")), Path(retinaq.workers.__file__).parent
    modules = {f"retinaq.workers.{stage}.{file.stem}" for stage in Stage for file in (root / stage).glob("[!_]*.py")}
    in_the_documented_example = {"retinaq.workers.features.vessel_tree", "retinaq.workers.segmentation.vessels"}
    assert modules - imported == in_the_documented_example
    assert not [name for name in imported if name.startswith(("retinaq.workers.methods", "retinaq.workers.training"))]


def test_the_runtime_leaves_no_device_id_whatever_the_environment_says(demo, tmp_path):
    code = "import sys; from retinaq.workers import grade; grade(sys.argv[1])"
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / ".cache")}
    printed_by(code, demo / "synthetic-1_right.jpg", ORT_DISABLE_TELEMETRY="0", **home)
    assert list(tmp_path.rglob("*")) == []
