"""A batch's page: its problems, its retakes, and changes to the batch itself."""

import pytest
from playwright.sync_api import expect

from retinaq.shared.database.register import patients
from tests.browser.chromium import PHONE
from tests.support.camps import BLURRED
from tests.support.jobs import finish_job, rows


@pytest.fixture
def camp(clinic):
    return clinic.camp("Madurai")


@pytest.fixture
def open_batch(sign_in, camp):
    def as_coordinator(**options):
        page = sign_in("coordinator", **options)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"/batches/{camp.id}")
        return page

    return as_coordinator


def press(page, within, name):
    with page.expect_navigation():
        within.get_by_role("button", name=name, exact=True).click()


def test_a_coordinator_settles_an_identity_and_cancels_a_batch(open_batch, camp):
    camp.send("a.jpg", patient="1", name="Asha")
    camp.send("b.jpg", patient="1", name="Ravi")
    camp.send("2_L.jpg")
    page = open_batch()
    page.get_by_placeholder("New ID").fill("2")
    page.get_by_role("button", name="Different person").click()
    expect(page.get_by_role("alert")).to_contain_text("already belongs to a patient with no name")
    page.get_by_label("who already has that ID").check()
    press(page, page, "Different person")
    assert camp.who() == {"a.jpg": ("1", None), "b.jpg": ("2", None), "2_L.jpg": ("2", "left")}
    page.get_by_role("button", name="Cancel the rest").click()
    page.get_by_role("button", name="Retry the failed files").click()
    expect(page.locator("#progress")).to_contain_text("3 queued")


def test_same_person_keeps_the_newer_telephone_number(open_batch, camp, backend, assert_accessible):
    camp.send("a.jpg", patient="1", name="Asha", phone="111")
    camp.send("b.jpg", patient="1", name="Usha", phone="222")
    page = open_batch(viewport=PHONE)
    assert_accessible(page)
    press(page, page, "Same person")
    assert [(row.name, row.phone) for row in rows(backend, patients)] == [("Asha", "222")]


def test_saving_one_correction_keeps_what_is_typed_in_the_others(open_batch, camp):
    camp.send("a.jpg", "b.jpg")
    page = open_batch()
    first, second = (page.get_by_role("row", name=f"{name} has no patient") for name in ("a.jpg", "b.jpg"))
    second.get_by_label("Patient ID").fill("2")
    second.get_by_label("Eye").select_option("right")
    first.get_by_label("Patient ID").fill("1")
    press(page, first, "Save")
    expect(page.locator("#done")).to_contain_text("a.jpg: Nobody had the ID 1")
    camp.send("c.jpg")
    page.reload()
    press(page, second, "Save")
    assert camp.who() == {"a.jpg": ("1", None), "b.jpg": ("2", "right"), "c.jpg": (None, None)}


def test_an_eye_that_was_retaken_is_not_asked_for_again(open_batch, camp, backend):
    for job_id in camp.send("1_L.jpg", "1_R.jpg"):
        finish_job(backend, job_id, BLURRED)
    finish_job(backend, *camp.send("1_L_2.jpg"))
    expect(open_batch().locator("#troubles tbody th")).to_have_text(["1_R.jpg"])


def test_a_batch_is_renamed_moved_and_withdrawn(open_batch, clinic, camp, assert_accessible):
    camp.send("1_L.jpg")
    page = open_batch(viewport=PHONE)
    page.get_by_text("Rename, move or withdraw").click()
    assert_accessible(page)
    page.get_by_label("Site").fill("Theni")
    clinic.admin.patch(f"/batches/{camp.id}", json={"name": "Monday"}).raise_for_status()
    press(page, page, "Save the batch")
    expect(page.get_by_role("heading", level=1)).to_have_text("Monday Theni")
    page.get_by_text("Rename, move or withdraw").click()
    press(page, page, "Withdraw the batch")
    expect(page.locator("#progress")).to_contain_text("This batch is withdrawn")
    assert clinic.listed() == []
