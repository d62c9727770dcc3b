from playwright.sync_api import expect

from retinaq.services.messages.sending import send_due
from tests.browser.chromium import PHONE
from tests.support.clinics import graded, pictures, review
from tests.support.dicom_peers import Archive, instance
from tests.support.jobs import finish_job


def test_an_administrator_connects_a_camera_and_a_pacs_and_sends_a_report(clinic, backend, sign_in, assert_accessible):
    [job] = clinic.camp().post({"file": ("1.dcm", instance())}).json()["jobs"]
    finish_job(backend, job["id"], graded(2), pictures())
    review(clinic.admin, 1, left=2, right={"gradability": "ungradable"}).raise_for_status()
    page = sign_in("administrator")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Hospital").click()
    camera, archive = page.locator("#new-sender"), page.locator("#new-pacs")

    camera.get_by_label("AE title").fill("A TITLE THAT IS TOO LONG")
    camera.get_by_label("Site").fill("north")
    camera.get_by_role("button").click()
    expect(page.locator("#problem")).to_contain_text("The camera's AE title: an AE title has 1 to 16")
    camera.get_by_label("AE title").fill("CAM<1>")
    camera.get_by_role("button").click()
    expect(page.locator("#done")).to_contain_text("CAM<1> may store into North.")

    page.locator("#systems").get_by_label("North").fill("urn:oid:1.2.3")
    page.get_by_role("button", name="Set").click()
    expect(page.locator("#done")).to_contain_text("The identifier system of North is saved.")

    with Archive() as pacs:
        archive.get_by_label("Name").fill("Hospital PACS")
        archive.get_by_label("Address").fill(pacs.url)
        archive.get_by_role("button").click()
        expect(page.locator("#archives")).to_contain_text("Nothing has been sent yet.")
        assert_accessible(page)

        page.goto("/cases/1/letter")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download PDF").click()
        assert download.value.path().read_bytes().startswith(b"%PDF")
        page.get_by_role("button", name="Send to PACS").click()
        expect(page.locator("#done")).to_contain_text("The report is queued for Hospital PACS.")
        send_due(backend, 1)
        assert pacs.titles() == [("H1", "v1")]

    page.set_viewport_size(PHONE)
    page.goto("/hospital")
    assert_accessible(page)
    page.get_by_role("button", name="Remove CAM<1>").click()
    expect(page.locator("#senders")).to_contain_text("No camera is registered")
    page.locator("#archives").get_by_role("button", name="Remove").click()
    expect(page.locator("#archives")).to_contain_text("There is no PACS")
