from playwright.sync_api import expect

from retinaq.services.messages.sending import send_due
from tests.browser.chromium import PHONE
from tests.support.clinics import review
from tests.support.listeners import Webhook


def test_an_administrator_adds_a_destination_and_reads_why_it_fails(clinic, backend, sign_in, assert_accessible):
    page = sign_in("administrator")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Messages").click()
    with Webhook() as hook:
        page.get_by_label("Name").fill("Camp <software>")
        page.get_by_label("Address", exact=True).fill(hook.url)
        page.get_by_role("button", name="Add destination").click()
        expect(page.locator("#problem")).to_have_text("Choose at least one event.")
        page.get_by_label("A case becomes urgent").check()
        page.get_by_role("button", name="Add destination").click()
        expect(page.locator("#done")).to_contain_text("whsec_")
        clinic.screen("P1", left=4)
        send_due(backend, 1)
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#done")).to_contain_text("Camp <software> is paused")
    expect(page.locator("#destinations")).to_contain_text("could not be reached")
    expect(page.locator("#log")).to_contain_text("case.urgent")
    assert_accessible(page)
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#log")).to_contain_text("dropped")


def test_a_coordinator_records_consent_and_takes_it_back(clinic, sign_in, assert_accessible):
    case = clinic.screen("P1", left=2, name="Asha Rao", phone="+1 202 555 0143")
    review(clinic.admin, case, left=2).raise_for_status()
    page = sign_in("coordinator")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/cases/{case}")
    page.get_by_role("link", name="Their consent").click()
    page.get_by_role("button", name="They agree").click()
    expect(page.locator("#consent h2")).to_have_text("Consent: yes")
    assert_accessible(page)
    page.get_by_role("button", name="no more messages").click()
    expect(page.locator("#consent h2")).to_have_text("Consent: no")
