"""What every form shares: drafts, stale changes, truthful messages and plain errors."""

from datetime import timedelta

from playwright.sync_api import expect
from sqlalchemy import update

from retinaq.shared.database.access import credentials
from retinaq.shared.database.columns import now
from tests.browser.chromium import fill_sign_in
from tests.support.clinics import PASSWORD
from tests.support.jobs import rows


def let_idle(backend, minutes):
    with backend.database.write() as connection:
        idle = update(credentials).where(credentials.c.is_session)
        connection.execute(idle.values(used_at=now() - timedelta(minutes=minutes)))


def user_form(page, name):
    page.goto("/users")
    page.locator("summary", has_text=name).click()
    return page.locator("details", has_text=name).locator("form").first


def find_user(clinic, username):
    return next(user for user in clinic.admin.get("/users").json()["items"] if user["username"] == username)


def test_saving_one_form_keeps_what_is_typed_in_another_but_no_password(sign_in):
    page = sign_in("administrator")
    page.goto("/users")
    new = page.locator("#new-user")
    new.get_by_label("User name").fill("meena")
    new.get_by_label("Password").fill(PASSWORD)
    new.get_by_label("uploader").check()
    page.get_by_label("Site name").fill("Madurai")
    page.get_by_role("button", name="Add site").click()
    expect(page.locator("#done")).to_have_text("The site Madurai is added.")
    expect(page.get_by_label("Site name")).to_have_value("")
    expect(new.get_by_label("User name")).to_have_value("meena")
    expect(new.get_by_label("uploader")).to_be_checked()
    assert PASSWORD not in page.evaluate("JSON.stringify(sessionStorage)")


def test_an_old_page_changes_only_what_was_edited_on_it(clinic, sign_in):
    meena = clinic.user("meena", "coordinator")
    page = sign_in("administrator")
    form = user_form(page, "Dr Meena")
    clinic.admin.patch(f"/users/{find_user(clinic, 'meena')['id']}", json={"active": False}).raise_for_status()
    form.get_by_label("Name, as printed").fill("Dr Meena K")
    form.get_by_role("button", name="Save").click()
    expect(page.locator("summary", has_text="Dr Meena K")).to_contain_text("deactivated")
    assert meena.get("/me").status_code == 401


def test_a_stale_change_is_refused_and_can_be_made_again_on_top_of_the_newer_one(clinic, sign_in):
    clinic.user("meena", "coordinator")
    page = sign_in("administrator")
    form = user_form(page, "Dr Meena")
    clinic.admin.patch(f"/users/{find_user(clinic, 'meena')['id']}", json={"roles": ["uploader"]}).raise_for_status()
    form.get_by_label("clinician").check()
    form.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone has changed “roles” to “uploader”")
    page.reload()
    expect(form).to_contain_text("not stored yet")
    form.get_by_role("button", name="Save").click()
    expect(page.locator("#done")).to_be_visible()
    assert find_user(clinic, "meena")["roles"] == ["uploader", "clinician"]


def test_saved_is_said_only_while_it_is_true(sign_in):
    page = sign_in("clinician")
    page.goto("/account")
    saved = page.locator("output").first
    for current, outcome in ((PASSWORD, "Saved."), ("no longer the password", "")):
        page.get_by_label("Current password").fill(current)
        expect(saved).to_have_text("")
        page.get_by_label("New password").fill(f"{PASSWORD} again")
        with page.expect_response("**/me/password"):
            page.keyboard.press("Enter")
        expect(saved).to_have_text(outcome)
    expect(page.get_by_role("alert")).to_have_text("The current password is wrong.")


def test_typing_is_activity_and_what_was_typed_outlasts_the_session(backend, sign_in):
    page = sign_in("administrator")
    page.clock.install()
    page.goto("/users")
    let_idle(backend, 29)
    page.clock.fast_forward("02:00")
    with page.expect_response("**/api/v1/me"):
        page.get_by_label("Site name").fill("Madurai")
    [session] = rows(backend, credentials, credentials.c.is_session)
    assert now() - session.used_at < timedelta(minutes=5)

    let_idle(backend, 31)
    page.wait_for_url("**/sign-in?next=/users")
    fill_sign_in(page, "administrator", PASSWORD)
    expect(page.get_by_label("Site name")).to_have_value("Madurai")

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    assert "Madurai" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_signing_out_after_the_session_has_ended_leads_back_in(backend, sign_in):
    page = sign_in("uploader")
    let_idle(backend, 31)
    page.get_by_role("button", name="Sign out").click()
    fill_sign_in(page, "uploader", PASSWORD)
    expect(page.locator("h1")).to_have_text("Upload")


def test_the_audit_log_names_a_refused_account_and_a_new_site(clinic, url, open_page, sign_in):
    page, visitor = sign_in("administrator"), open_page(url)
    clinic.admin.post("/sites", json={"name": "Madurai"}).raise_for_status()
    for typed in ("Administrator", "a password in the wrong box"):
        visitor.goto("/sign-in")
        visitor.get_by_label("User name").fill(typed)
        visitor.get_by_label("Password").fill("wrong")
        visitor.keyboard.press("Enter")
        expect(visitor.get_by_role("alert")).to_contain_text("wrong")
    page.goto("/audit")
    expect(page.get_by_role("row", name="add-site")).to_contain_text("Madurai")
    assert "wrong box" not in page.content()
    page.goto("/audit?user=Administrator")
    expect(page.get_by_role("row", name="sign-in-refused")).to_contain_text("username: administrator")


def test_an_error_names_the_field_as_the_page_does_and_says_what_to_do(sign_in):
    page = sign_in("administrator")
    page.goto("/users")
    form = page.locator("#new-user")
    for label, text in (("User name", "meena"), ("Password", PASSWORD), ("Name, as printed", "  ")):
        form.get_by_label(label).fill(text)
    form.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_have_text(
        "Name, as printed on letters: it cannot be left empty. Roles: choose at least 1."
    )
