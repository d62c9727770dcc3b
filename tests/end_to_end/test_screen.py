"""`retinaq screen` as a user runs it: HTTP, store, queue, workers and the shipped models."""

import signal
import subprocess
from pathlib import Path

import cv2
import pytest

from retinaq.services.intake.results_csv import COLUMNS
from retinaq.shared.domain import Layer
from tests.support.camps import read_csv, write_files, zipped
from tests.support.photograph_files import FORMATS, numbered_jpeg, retina, saved
from tests.support.stack import RETINAQ, retinaq, wait_for

IDRID = Path(__file__).parents[3] / "shared/data/idrid/lesions/images"


def screen(stack, out, *arguments):
    done = retinaq("screen", *arguments, "--out", out, "--data-dir", stack.data_dir)
    assert done.returncode == 0, done.stderr
    return {row["file"]: row for row in read_csv(out.read_text())}, done.stdout


@pytest.mark.portable
def test_a_camps_folder_from_upload_to_worklist(stack, tmp_path):
    left, right = retina(640, 640), retina(640, 640)[:, ::-1]
    files = {
        "day 1/IMG 1.JPG": saved(left, quality=95),
        "आँख/export.zip": zipped({"IMG 2.png": saved(right, "PNG"), "__MACOSX/._IMG 2.png": b"-"}),
        "dark.jpg": saved(left // 40),
        "cut.jpg": saved(left)[:9000],
        "empty.jpg": b"",
        "patients.csv": b"Camp list\nFile;Patient ID;Eye\nimg 1.jpg;007;OS\nIMG 2.png;007;\ngone.jpg;008;OD\n",
    }
    camp, masks = write_files(tmp_path / "camp", files), tmp_path / "masks"
    arguments = (
        camp / "results.csv",
        camp,
        "--manifest",
        camp / "patients.csv",
        "--site",
        "End to end",
        "--masks",
        masks,
    )
    rows, printed = screen(stack, *arguments)

    assert {file: (row["status"], row["patient"], row["eye"]) for file, row in rows.items() if file != "dark.jpg"} == {
        "day 1/IMG 1.JPG": ("graded", "007", "left"),
        "आँख/export.zip/IMG 2.png": ("graded", "007", "right"),
        "cut.jpg": ("rejected", "", ""),
        "empty.jpg": ("rejected", "", ""),
    }
    assert (rows["dark.jpg"]["status"], rows["dark.jpg"]["grade"]) == ("ungradable", "")
    graded = rows["day 1/IMG 1.JPG"]
    assert [column for column in COLUMNS if not graded[column]] == ["reason", "camera_profile"]
    assert all(words in printed for words in ("gone.jpg", "truncated", "Skipped 1"))
    layers = {layer: cv2.imread(str(masks / f"day 1/IMG 1.JPG.{layer}.png"), cv2.IMREAD_UNCHANGED) for layer in Layer}
    assert {mask.shape for mask in layers.values()} == {(640, 640)}
    assert layers[Layer.DISC][round(float(graded["disc_y"])), round(float(graded["disc_x"]))] >= 128

    again, printed = screen(stack, *arguments)
    assert again == rows
    assert "Resumed" in printed
    batch = stack.client.get("/api/v1/batches").json()["items"][0]["id"]
    assert read_csv(stack.client.get(f"/api/v1/batches/{batch}/results.csv").text) == list(rows.values())
    listed, page = [], {"next": ""}
    while page["next"] is not None:
        page = stack.client.get("/api/v1/worklist", params={"cursor": page["next"]}).json()
        listed += [item["patient"] for item in page["items"]]
    assert "007" in listed


def test_one_photograph_in_every_format_gets_the_same_grade(stack, tmp_path):
    files = {name.replace(".", "-"): save(retina(640, 640)) for name, save in FORMATS.items()}
    rows, _ = screen(stack, tmp_path / "results.csv", write_files(tmp_path / "formats", files))
    assert len(rows) == len(FORMATS)
    [outcome] = {(row["status"], row["grade"], row["referable"]) for row in rows.values()}
    assert outcome[0] == "graded"
    assert len({row["severity"] for name, row in rows.items() if "jp" not in name and "ybr" not in name}) == 1


def test_the_demo_puts_drawn_disease_above_the_healthy_eye(stack, tmp_path):
    rows, printed = screen(stack, tmp_path / "results.csv")
    assert "synthetic" in printed
    assert next(iter(rows.values()))["patient"] == "synthetic-4"
    assert (rows["synthetic-4_left.jpg"]["referable"], rows["synthetic-1_left.jpg"]["referable"]) == ("true", "false")
    assert rows["synthetic-5_left.jpg"]["status"] == "ungradable"


@pytest.mark.skipif(not IDRID.exists(), reason="IDRiD's photographs are not in ../shared")
def test_real_photographs_of_disease_are_referred(stack, tmp_path):
    rows, _ = screen(stack, tmp_path / "results.csv", *sorted(IDRID.iterdir())[:3])
    assert [row["referable"] for row in rows.values()] == ["true"] * 3


def test_watching_a_folder_until_ctrl_c(stack, tmp_path):
    out, export, manifest = tmp_path / "results.csv", tmp_path / "export", tmp_path / "patients.csv"
    export.mkdir()
    manifest.write_text("file,patient\n")
    command = [*RETINAQ, "screen", export, "--watch", "--out", out, "--manifest", manifest]
    command += ["--server", stack.url, "--token", stack.token]

    def written():
        return [(row["patient"], row["status"]) for row in read_csv(out.read_text())] if out.exists() else []

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watching:
        try:
            assert "Watching" in watching.stdout.readline()
            (export / "IMG_1.jpg").write_bytes(numbered_jpeg(1))
            wait_for(lambda: written() == [("", "graded")])
            manifest.write_text("file,patient\nIMG_1.jpg,41\n")
            wait_for(lambda: written() == [("41", "graded")])
        finally:
            watching.send_signal(signal.SIGINT)
        assert "41: right eye missing" in watching.stdout.read()
    assert watching.returncode == 0


def test_a_mistake_is_said_before_anything_starts(tmp_path):
    write_files(tmp_path, {"camp/a.jpg": b"-", "m.csv": b"file,patient,dob\na.jpg,1,03/04/1960"})
    done = retinaq("screen", tmp_path / "camp", "--manifest", tmp_path / "m.csv", "--data-dir", tmp_path / "data")
    assert (done.returncode, "--date-order" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert not (tmp_path / "data").exists()
