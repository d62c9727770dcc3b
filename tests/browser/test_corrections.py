"""Moving a photograph on the Case page, and what follows on the others."""

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import LAPTOP, PHONE
from tests.support.clinics import review

GLAUCOMA = "Suspected glaucoma"


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_move_shows_whose_record_it_goes_to_and_can_be_undone(clinic, sign_in, assert_accessible, viewport):
    old, new = clinic.screen("A1", notes={"Village": "Melur"}), clinic.screen("B1", name="Ravi")
    review(clinic.admin, old, left=4)
    clinic.admin.get(f"/cases/{new}/slip")
    page, questions = sign_in("coordinator", viewport=viewport), []
    page.goto(f"/cases/{old}")
    page.get_by_placeholder("Another patient's ID").first.fill("B1")
    move = page.get_by_role("button", name="Move this photograph").first
    with page.expect_event("dialog"):
        page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
        move.click()
    expect(page.locator("form[aria-busy=true]")).to_have_count(0)
    assert "patient B1 (Ravi)" in questions[0]
    assert clinic.listed("/calls") == ["A1"]

    page.once("dialog", lambda dialog: dialog.accept())
    move.click()
    expect(page.locator("#done")).to_contain_text("Patient A1 goes from urgent to ungradable")
    expect(page.locator("h1")).to_contain_text("Ravi")
    assert_accessible(page)
    page.goto("/calls?show=changed")
    expect(page.locator("tbody")).to_contain_text("They were told: recall")

    page.goto(f"/cases/{new}")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#done")).to_contain_text("The correction is undone")
    assert (clinic.listed("/calls"), clinic.listed("/calls", show="changed")) == (["A1"], [])


def test_a_patient_who_is_told_leaves_the_list_of_changed_results(clinic, sign_in):
    case = clinic.screen("A1")
    clinic.admin.get(f"/cases/{case}/slip")
    review(clinic.admin, case, left=4)
    page = sign_in("coordinator")
    page.goto("/calls?show=changed")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Told").click()
    expect(page.locator("tbody")).to_contain_text("Nobody is on this list")


def test_a_reopened_case_starts_from_its_other_findings_and_one_can_be_taken_back(clinic, sign_in):
    case = clinic.screen("A1")
    review(clinic.admin, case, other_findings=[GLAUCOMA.lower(), "cataract"])
    clinic.photograph("A1_left_2.jpg", 0)
    page = sign_in("clinician")
    page.goto(f"/cases/{case}")
    expect(page.get_by_label("Routine referral")).to_be_checked()
    page.get_by_role("button", name="Other findings").click()
    page.get_by_label(GLAUCOMA).uncheck()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Recall")).to_be_checked()
    page.locator("#save").click()
    expect(page.locator("#done")).to_contain_text("is saved")
    assert clinic.case(case)["other_findings"] == ["cataract"]


def test_a_first_reader_mends_their_own_read(clinic, sign_in):
    clinic.rules(second_read=True)
    case, page = clinic.screen("A1"), sign_in("clinician")
    for grade in ("4 PDR", "1 Mild"):
        page.goto(f"/cases/{case}")
        page.locator("[data-side=left]").get_by_label(grade).click()
        page.locator("#save").click()
        expect(page.locator("#done")).to_contain_text("is saved")
    assert (clinic.case(case)["state"], clinic.listed("/calls")) == ("second_read", [])
