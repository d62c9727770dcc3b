import io
import itertools
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from retinaq.shared.database.batches import batches, jobs
from tests.support.camps import BLURRED, SEVERE, Camp, api_client, photograph, read_csv, write_files, zipped
from tests.support.jobs import finish_job, rows
from tests.support.photograph_files import saved

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def camp(app, admin_token):
    return Camp(api_client(app, admin_token), site="Madurai")


def drop(page, *paths):
    """As from a file manager: only the browser itself can put real folders in a drag."""
    box, devtools = page.locator("#drop").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})


def test_from_a_dropped_folder_to_the_results(sign_in, backend, tmp_path, assert_accessible):
    files = {name: photograph(name) for name in ("day 1/आँख.jpg", "day 1/b.jpg", f"{HOSTILE}.jpg")}
    folder = write_files(tmp_path / "camp", files | {"empty.jpg": b"", "Thumbs.db": b"-"})
    manifest = tmp_path / "patients.csv"
    manifest.write_text("file;patient;eye;dob\nआँख.jpg;007;OS;03/04/1960\nB.JPG;007;OD;\ngone.jpg;008;;\n")
    page = sign_in("coordinator")
    page.goto("/upload")
    drop(page, folder, manifest)
    expect(page.get_by_role("alert")).to_contain_text("ambiguous")
    page.get_by_label("Dates like").select_option("dmy")
    expect(page.locator("#tally")).to_have_text("4 files of 1 patient; 2 with no patient; 1 system file skipped")
    expect(page.get_by_label("Problems")).to_contain_text("there is no file gone.jpg")
    expect(page.get_by_role("row", name="आँख.jpg")).to_contain_text("007")
    assert_accessible(page)

    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("row", name="empty.jpg")).to_contain_text("the file is empty")
    for job in rows(backend, jobs, jobs.c.status == "queued"):
        finish_job(backend, job.id, SEVERE if job.eye is None else BLURRED)
    expect(page.locator("#progress")).to_contain_text("4 of 4")
    expect(page.get_by_role("row", name="day 1/b.jpg")).to_contain_text("out of focus")
    assert_accessible(page)

    nameless = page.get_by_role("row", name=f"{HOSTILE}.jpg has no patient")
    nameless.get_by_label("Patient ID").fill("009")
    with page.expect_navigation():
        nameless.get_by_role("button", name="Save").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the results").click()
    first = read_csv(download.value.path().read_text("utf-8-sig"))[0]
    assert (first["file"], first["patient"], first["flagged"]) == (f"{HOSTILE}.jpg", "009", "true")


def test_an_archive_survives_a_poor_connection_and_is_sent_once(sign_in, backend, tmp_path, monkeypatch):
    large = saved(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8), "BMP")
    files = {f"{n}_left.jpg": photograph(n) for n in range(20)}
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)  # so that some entries are listed as in a 4 GB archive
    buffer = io.BytesIO(zipped(files | {"more.zip": zipped({"50_left.jpg": photograph(50)})}))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_STORED) as archive:
        archive.writestr("stored.bmp", large)
        archive.writestr("damaged.jpg", b"intact words")
    (tmp_path / "export.zip").write_bytes(buffer.getvalue().replace(b"intact", b"broken"))
    page, uploads = sign_in("uploader"), itertools.count()
    page.route("**/images", lambda route: route.abort() if next(uploads) == 1 else route.continue_())
    for _ in range(2):
        page.goto("/upload")
        page.get_by_label("Choose files or a ZIP").set_input_files(tmp_path / "export.zip")
        page.get_by_role("button", name="Upload").click()
        expect(page.get_by_role("row", name="damaged.jpg")).to_contain_text("corrupt inside its archive")
    assert next(uploads) == 3
    assert len(rows(backend, batches)) == 1
    stored = {job.path: backend.store.get(job.original_key) for job in rows(backend, jobs) if job.original_key}
    assert stored == files | {"stored.bmp": large, "more.zip/50_left.jpg": photograph(50)}


def test_the_live_list_follows_a_retake(sign_in, camp, backend, tmp_path, assert_accessible):
    [blurred] = camp.send("7_left.jpg")
    page = sign_in("coordinator")
    page.goto("/live")
    row = page.get_by_role("row").nth(1)
    expect(row).to_contain_text("wait")
    finish_job(backend, blurred, BLURRED)
    expect(row.locator(".advice")).to_have_text("retake")
    expect(row).to_contain_text("left eye: poor photograph (out of focus)")
    assert_accessible(page)

    page.get_by_label("Patient ID").fill("7")
    page.get_by_label("Eye").select_option("left")
    page.get_by_label("Photograph").set_input_files(write_files(tmp_path, {"IMG.jpg": photograph(2)}) / "IMG.jpg")
    page.get_by_role("button", name="Grade it now").click()
    expect(row).to_contain_text("wait")
    finish_job(backend, camp.jobs()["7/IMG.jpg"]["id"])
    page.on("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Has no right eye").click()
    expect(row.locator(".advice")).to_have_text("done")


def test_a_coordinator_settles_an_identity_and_cancels_a_batch(sign_in, camp):
    camp.send("a.jpg", patient="1", name="Asha")
    camp.send("b.jpg", patient="1", name="Ravi")
    page = sign_in("coordinator")
    page.goto(f"/batches/{camp.id}")
    page.get_by_placeholder("New ID").fill("2")
    with page.expect_navigation():
        page.get_by_role("button", name="Different person").click()
    assert camp.who() == {"a.jpg": ("1", None), "b.jpg": ("2", None)}
    page.get_by_role("button", name="Cancel the rest").click()
    page.get_by_role("button", name="Retry the failed files").click()
    expect(page.locator("#progress")).to_contain_text("2 queued")
