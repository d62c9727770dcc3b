"""An outcome lands on the patient whose row was pressed, once, with the note that was typed."""

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import PHONE, printed_pages
from tests.support.clinics import review


@pytest.fixture
def cases(clinic):
    referred = [
        clinic.screen(f"P{n}", left=4, name=name, phone=f"555 010{n}") for n, name in enumerate(("Asha", "Ravi"))
    ]
    for case in referred:
        review(clinic.admin, case, left=4).raise_for_status()
    return referred


def outcomes(clinic, cases):
    return [clinic.case(case)["referrals"][-1]["outcome"] for case in cases]


def test_an_outcome_saves_its_note_keeps_the_others_and_can_be_undone(clinic, cases, sign_in):
    page = sign_in("coordinator", viewport=PHONE)
    page.goto("/calls")
    asha, ravi = (page.get_by_role("row", name=name) for name in ("Asha", "Ravi"))
    asha.get_by_placeholder("No answer").fill("Laser on Monday")
    ravi.get_by_placeholder("No answer").fill("Call after six")
    asha.get_by_role("button", name="Treated").click()
    expect(page.locator("#done")).to_contain_text("The referral of P0 · Asha has ended: treated.")
    assert [call["note"] for call in clinic.case(cases[0])["calls"]] == ["Laser on Monday"]
    expect(ravi.get_by_placeholder("No answer")).to_have_value("Call after six")

    page.get_by_role("button", name="Undo").click()
    expect(asha.get_by_placeholder("No answer")).to_have_value("")
    ravi.get_by_role("button", name="Note").click()
    expect(ravi).to_contain_text("Dr Coordinator: Call after six")
    assert outcomes(clinic, cases) == ["open", "open"]


def test_a_note_sent_before_the_scripts_have_arrived_is_saved(clinic, cases, sign_in):
    page, held = sign_in("coordinator"), []
    page.wait_for_load_state()
    page.route("**/forms.js", lambda route: held.append(route), times=1)
    with page.expect_request("**/forms.js"):
        page.goto("/calls", wait_until="commit")
    asha = page.get_by_role("row", name="Asha")
    asha.get_by_placeholder("No answer").fill("Comes on Friday")
    page.keyboard.press("Enter")
    held[0].continue_()
    expect(asha).to_contain_text("Dr Coordinator: Comes on Friday")
    assert "Friday" not in page.url


def test_a_second_click_does_not_end_the_next_patients_referral(clinic, cases, sign_in):
    page = sign_in("coordinator")
    page.clock.install()
    page.goto("/calls")
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
    page.get_by_role("button", name="Seen").first.click()
    expect(page.locator("#done")).to_contain_text("Asha")
    page.clock.run_for(350)
    page.get_by_role("button", name="Seen").click(force=True)
    page.wait_for_load_state("networkidle")
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    assert outcomes(clinic, cases) == ["seen", "open"]


def test_an_old_list_cannot_replace_a_newer_outcome(clinic, cases, sign_in):
    page = sign_in("coordinator")
    page.goto("/calls")
    clinic.admin.patch("/referrals/1", json={"outcome": "seen"}).raise_for_status()
    page.get_by_role("button", name="Unreachable").first.click()
    expect(page.get_by_role("alert")).to_contain_text("Someone has changed “outcome” to “seen”")
    assert outcomes(clinic, cases) == ["seen", "open"]


def test_a_patient_whose_result_changed_leaves_that_list_once_told(clinic, sign_in):
    case = clinic.screen("P1")
    page = sign_in("coordinator")
    page.goto(f"/cases/{case}/slip")
    review(clinic.admin, case, left=4).raise_for_status()
    page.goto("/calls?show=changed")
    expect(page.get_by_role("row", name="P1")).to_contain_text("They were told: recall")
    page.get_by_placeholder("No answer").fill("Spoke to her")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Told").click()
    expect(page.get_by_text("Nobody is on this list.")).to_be_visible()
    assert clinic.case(case)["calls"][0]["note"] == "Spoke to her"


def test_a_printed_list_has_its_title_its_date_and_the_outcomes(clinic, cases, sign_in):
    clinic.admin.patch("/referrals/1", json={"outcome": "declined"}).raise_for_status()
    today = clinic.case(cases[0])["started_on"]
    page = sign_in("coordinator")
    for show, expected in (("lost", ["Calls: Declined or unreachable", "555 0100", "declined"]), ("open", ["☐ seen"])):
        page.goto(f"/calls?show={show}")
        [text] = printed_pages(page)
        assert [words for words in (f"As it stood on {today}", *expected) if words not in text] == []
        assert "Open again" not in text and "Sign out" not in text


def test_a_referral_is_booked_and_treated_and_a_wrong_mark_is_undone(clinic, cases, sign_in):
    today = clinic.case(cases[0])["started_on"]
    page = sign_in("clinician", viewport=PHONE)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/calls")
    page.get_by_role("row", name="Asha").get_by_role("link", name="Hospital").click()
    page.get_by_role("combobox", name="Hospital", exact=True).fill("General")
    page.get_by_label("Appointment").fill(today)
    page.get_by_role("button", name="Save the referral").click()
    expect(page.locator("#done")).to_contain_text("The referral is: open.")

    page.get_by_label("Who said so").press("Enter")
    page.get_by_role("button", name="Has died").click()
    expect(page.locator("#referral h2")).to_contain_text("died")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#referral h2")).to_contain_text("open")
    assert [mark["value"] for mark in clinic.case(cases[0])["marks"]] == ["dead", "active"]

    page.get_by_label("Months between screenings").fill("6")
    page.get_by_role("button", name="Save the interval").click()
    expect(page.locator("#recall")).to_contain_text("Dr Clinician: 6 months")
    page.get_by_label("Hospital's grade, left eye").select_option(label="PDR")
    page.get_by_label("Treatment").select_option(label="Laser")
    page.get_by_role("button", name="Save the referral").click()
    expect(page.locator("#done")).to_contain_text("The referral is: treated.")

    page.goto("/calls?show=done")
    page.get_by_role("button", name="Open again").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("row", name="Asha")).to_contain_text("left eye: PDR; treatment: laser")
