"""Settling what a laptop sent, and linking a patient's records, on a phone."""

from playwright.sync_api import expect

from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from tests.browser.chromium import PHONE
from tests.support.clinics import review
from tests.support.jobs import add_row


def test_a_clinician_accepts_an_outcome_and_links_two_spellings(clinic, sign_in, assert_accessible):
    earlier = clinic.screen("C-17", site="Clinic", name="Asha Devi", captured_on="2025-01-05")
    clinic.admin.put(f"/cases/{earlier}/programme-id", json={"programme_id": "9434765919"}).raise_for_status()
    case = clinic.screen("7", name="Aasha Devi")
    review(clinic.admin, case, left=4)
    seen = {"subject": "referral", "value": "seen", "action": "immediate", "made_at": now()}
    add_row(clinic.backend, proposals, episode_id=case, user_id=1, key="k", source="s", **seen)
    page = sign_in("clinician", viewport=PHONE)
    page.goto("/worklist")
    page.get_by_role("link", name="from laptops wait").click()
    expect(page.locator("tbody")).to_contain_text("Referral (refer at once): seen")
    assert_accessible(page)
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("tbody")).to_contain_text("Nothing waits")
    assert clinic.listed("/calls", show="done") == ["7"]

    page.goto(f"/cases/{case}")
    page.get_by_label("Programme-wide ID").fill("943 476 5919")
    page.get_by_role("button", name="Save the ID").click()
    expect(page.locator("#screenings")).to_contain_text("C-17, Asha Devi")
    assert_accessible(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="They are one person").click()
    expect(page.locator("#screenings").get_by_role("link", name="2025-01-05")).to_be_visible()
