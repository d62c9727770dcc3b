"""The pages of coordinators and administrators."""

from playwright.sync_api import expect

from tests.browser.chromium import fill_sign_in
from tests.support.clinics import PASSWORD, review


def test_a_coordinator_closes_a_referral_and_exports(clinic, sign_in):
    case = clinic.screen("P1", left=4)
    review(clinic.admin, case, left=4)
    page = sign_in("coordinator")
    page.goto(f"/cases/{case}")
    expect(page.locator("#save")).to_have_count(0)
    page.get_by_role("link", name="Calls").click()
    page.get_by_placeholder("No answer").fill("Comes on Friday")
    page.keyboard.press("Enter")
    expect(page.locator("tbody")).to_contain_text("Dr Coordinator: Comes on Friday")
    page.get_by_role("button", name="Treated").click()
    expect(page.get_by_text("Nobody is on this list.")).to_be_visible()

    page.get_by_role("link", name="Exports").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="screenings.csv").click()
    assert ",treated," in download.value.path().read_text()


def test_a_coordinator_corrects_the_eye_and_the_patient(clinic, sign_in):
    job = clinic.photograph("unknown.jpg", 3)
    page = sign_in("coordinator")
    page.get_by_role("link", name="Unidentified").click()
    page.get_by_role("button", name="It is the left eye").click()
    expect(page.locator(".patient")).to_contain_text("left eye: severe NPDR")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("These photographs belong to the ID").fill("007")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("007")
    assert clinic.admin.get(f"/jobs/{job['id']}").json()["patient"] == "007"


def test_an_administrator_adds_a_user_changes_a_rule_and_translates_the_slip(clinic, url, open_page, sign_in):
    case = clinic.screen("P1")
    page = sign_in("administrator")
    page.goto("/users")
    form = page.locator("#new-user")
    for label, text in (("User name", "Meena"), ("Password", PASSWORD), ("Name, as printed", "Meena K")):
        form.get_by_label(label).fill(text)
    form.get_by_label("uploader").check()
    form.get_by_label("North").check()
    form.get_by_role("button").click()
    expect(page.locator("summary", has_text="Meena K")).to_contain_text("North")

    page.goto("/programme?language=ur")
    page.get_by_label("Months until recall").fill("24")
    page.get_by_role("button", name="Save the rules").click()
    page.get_by_label("Written from right to left").check()
    page.get_by_label("slip title").fill("آنکھوں کا معائنہ")
    page.get_by_role("button", name="Save the words").click()
    expect(page.locator("output")).to_have_text(["Saved.", "Saved."])
    assert clinic.admin.get("/programme").json()["recall_months"] == 24

    meena = open_page(url)
    meena.goto(f"/cases/{case}/slip?language=ur")
    fill_sign_in(meena, "meena", PASSWORD)
    expect(meena.locator("article[dir=rtl] h1")).to_have_text("آنکھوں کا معائنہ")
    meena.goto("/worklist")
    expect(meena.get_by_text("Your role does not allow this.")).to_be_visible()
