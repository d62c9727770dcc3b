import io
import itertools
import zipfile

import numpy as np
from playwright.sync_api import expect

from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes, patients
from tests.browser.chromium import PHONE
from tests.support.camps import BLURRED, SEVERE, photograph, read_csv, write_files, zipped
from tests.support.jobs import finish_job, rows
from tests.support.photograph_files import numbered_jpeg, saved

HOSTILE = "<img src=x onerror=alert(1)>"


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
    expect(page.locator("#tally")).to_have_text(
        "4 files of 1 patient; 2 with no patient; 1 more patient in the manifest; 1 system file skipped"
    )
    expect(page.get_by_label("Problems")).to_contain_text("there is no file gone.jpg")
    expect(page.get_by_role("row", name="आँख.jpg")).to_contain_text("007")
    assert_accessible(page)

    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#troubles").get_by_role("row", name="empty.jpg")).to_contain_text("the file is empty")
    for job in rows(backend, jobs, jobs.c.status == "queued"):
        finish_job(backend, job.id, SEVERE if job.eye is None else BLURRED)
    expect(page.locator("#progress")).to_contain_text("4 of 4")
    expect(page.locator("#troubles").get_by_role("row", name="day 1/b.jpg")).to_contain_text("out of focus")
    expect(page.locator("#doubts")).to_contain_text("Patient 008 is in the manifest, and is not photographed")
    expect(page.locator("#doubts")).to_contain_text("empty.jpg has no row in the manifest")
    assert_accessible(page)

    page.on("dialog", lambda dialog: dialog.accept())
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


def test_an_archive_with_an_entry_for_its_root_is_read(sign_in, backend, tmp_path):
    write_files(tmp_path, {"export.zip": zipped({"/": b"", "7_left.jpg": photograph(7)})})
    page = sign_in("uploader")
    page.goto("/upload")
    page.get_by_label("Choose files or a ZIP").set_input_files(tmp_path / "export.zip")
    upload(page)
    assert [job.path for job in rows(backend, jobs)] == ["7_left.jpg"]


def upload(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Upload").click()


def test_a_second_folder_joins_the_first_and_what_was_typed_stays(sign_in, backend, tmp_path, assert_accessible):
    first = write_files(tmp_path / "card 1" / "DCIM", {"1_L.jpg": photograph(1)})
    second = write_files(tmp_path / "card 2" / "DCIM", {"1_L.jpg": photograph(2) + b" "})
    wrong = write_files(tmp_path / "holiday", {"beach.jpg": photograph(3)})
    page = sign_in("uploader", viewport=PHONE)
    page.goto("/upload")
    page.get_by_label("Batch name").fill("Melur, day 1")
    page.get_by_label("Site").fill("Melur")
    page.reload()
    for folder, tally in ((first, "1 file"), (first, "1 file"), (second, "2 files"), (wrong, "3 files")):
        page.get_by_label("Choose a folder").set_input_files(folder)
        expect(page.locator("#tally")).to_contain_text(f"{tally} of")
    assert_accessible(page)
    page.get_by_role("button", name="Remove holiday").click()
    expect(page.locator("#tally")).to_have_text("2 files of 1 patient")
    upload(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("Melur, day 1 Melur")
    assert {job.path for job in rows(backend, jobs)} == {"DCIM/1_L.jpg", "DCIM (2)/1_L.jpg"}


def test_an_unfinished_batch_says_so_and_is_recognised(sign_in, backend, tmp_path, assert_accessible):
    folder = write_files(tmp_path / "camp", {f"{n // 2}_{'LR'[n % 2]}.jpg": photograph(n) for n in range(24)})
    page, uploads = sign_in("coordinator"), itertools.count()
    page.route("**/images", lambda route: route.continue_() if next(uploads) == 0 else None)  # the second hangs
    page.goto("/upload")
    drop(page, folder)
    page.get_by_label("Batch name").fill("Monday")
    page.get_by_label("Site").fill("Melur")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#sending")).to_contain_text("16 of 24")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")  # as when the tab is closed: the request that hangs is dropped
    page = page.context.new_page()

    page.goto("/batches/1")
    expect(page.locator("#progress")).to_contain_text("Only 16 of the 24 files")
    expect(page.locator("#progress output")).to_have_text("0 of 24")
    page.goto("/upload")
    expect(page.get_by_role("row", name="Monday")).to_contain_text("16 of 24 sent")
    drop(page, folder)
    expect(page.locator("#earlier")).to_contain_text("Monday, at Melur, already has 16 of 24 files")
    page.get_by_label("Site").fill("")
    expect(page.locator("#earlier")).to_contain_text("enters every patient a second time")
    assert_accessible(page)
    page.get_by_label("Site").fill("melur")
    upload(page)
    expect(page.locator("#progress")).not_to_contain_text("Only")
    assert [len(rows(backend, table)) for table in (batches, jobs, patients)] == [1, 24, 12]


def test_a_truncated_archive_is_named_before_anything_is_sent(sign_in, tmp_path):
    write_files(tmp_path, {"export.zip": zipped({f"{n}_L.jpg": photograph(n) for n in range(9)})[:-300]})
    page = sign_in("uploader")
    page.goto("/upload")
    drop(page, tmp_path / "export.zip")
    expect(page.get_by_label("Problems")).to_contain_text("export.zip: the ZIP archive is truncated")
    expect(page.locator("#tally")).to_have_text("Nothing can be sent; 1 cannot be opened")
    expect(page.get_by_role("button", name="Upload")).to_be_disabled()


def test_a_register_inside_the_archive_is_used_and_a_refused_send_can_be_repeated(sign_in, backend, tmp_path):
    register = "Patient ID,Name,Sudden loss,Village\n007,Asha,yes,Melur\n008,Ravi,yes,"
    write_files(tmp_path, {"export.zip": zipped({"007_L.jpg": photograph(1), "list.csv": register})})
    page, uploads = sign_in("uploader"), itertools.count()
    refusal = {"status": 413, "json": {"message": "The request is too large."}}
    page.route("**/images", lambda route: route.continue_() if next(uploads) else route.fulfill(**refusal))
    page.goto("/upload")
    drop(page, tmp_path / "export.zip")
    expect(page.get_by_label("Chosen")).to_contain_text("list.csv, found among the files")
    expect(page.get_by_role("row", name="007_L.jpg")).to_contain_text("Asha")
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("The upload stopped. The request is too large.")
    upload(page)
    assert [len(rows(backend, table)) for table in (batches, jobs)] == [1, 1]
    assert [row.tier for row in rows(backend, episodes)] == ["urgent", "urgent"]
    warning = page.get_by_role("row", name="kept as text")
    with page.expect_navigation():
        warning.get_by_role("button", name="Dismiss").click()
    expect(warning).to_have_count(0)


def test_files_chosen_before_the_scripts_have_arrived_are_noticed(sign_in, tmp_path):
    (chosen := tmp_path / "J1_left.jpg").write_bytes(numbered_jpeg("early"))
    page, held = sign_in("uploader"), []
    page.wait_for_load_state()
    page.route("**/upload.js", lambda route: held.append(route), times=1)
    with page.expect_request("**/upload.js"):
        page.goto("/upload", wait_until="commit")
    page.set_input_files("#files", chosen)
    held[0].continue_()
    expect(page.get_by_role("button", name="Upload", exact=True)).to_be_visible()
