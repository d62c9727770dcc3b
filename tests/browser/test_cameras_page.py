from playwright.sync_api import expect

from retinaq.services.stack.threshold_watch import ThresholdWatch
from tests.browser.chromium import PHONE
from tests.support.scored_cameras import ScoredCamera


def test_an_administrator_checks_activates_undoes_names_and_merges(clinic, sign_in, assert_accessible):
    camera, other = ScoredCamera(clinic).run_high(), ScoredCamera(clinic, width=640)
    other.screen(0.01)
    page = sign_in("administrator", "boss")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Cameras").click()
    assert_accessible(page)
    page.locator(".camera", has_text="60 photographs").get_by_role("button", name="Check this camera").click()
    expect(page.locator("#thresholds")).to_contain_text("Other thresholds would be better.")
    expect(page.locator("#thresholds tr", has_text="needlessly").locator("td").first).to_have_text("50.0")
    assert_accessible(page)

    page.get_by_role("button", name="Activate").click()
    expect(page.locator("#thresholds")).to_contain_text("It has its own")
    expect(page.get_by_role("button", name="Activate")).to_have_count(0)
    cleared = camera.screen(0.14)
    page.get_by_role("button", name="Undo this change").click()
    expect(page.locator("#changes")).to_contain_text("undone")
    assert camera.tier(cleared) == "refer"

    page.get_by_label("Name", exact=True).fill("<b>Van</b>")
    page.get_by_role("button", name="Rename").click()
    expect(page.locator("h1")).to_have_text("<b>Van</b>")
    page.goto(f"/cameras/{other.id}")
    page.get_by_label("It is the same camera as").select_option(str(camera.id))
    page.get_by_role("button", name="Merge").click()
    expect(page.locator(".title")).to_contain_text("64 photographs")


def test_a_manager_on_a_phone_is_told_of_a_lowering_and_can_activate_nothing(clinic, sign_in, assert_accessible):
    camera = ScoredCamera(clinic)
    camera.screen(0.08)
    camera.run_low()
    page = sign_in("coordinator", viewport=PHONE)
    page.goto(f"/cameras/{camera.id}")
    page.get_by_role("button", name="Check this camera").click()
    expect(page.locator("#thresholds")).to_contain_text("An administrator can activate them.")
    assert_accessible(page)
    ThresholdWatch(clinic.backend.database).look()
    page.goto("/worklist")
    page.locator(".notice", has_text="missed too many patients").get_by_role("link").click()
    expect(page.locator("main > .notice")).to_contain_text("who moved up the worklist: 1.")
    expect(page.locator("#months a")).to_have_count(6)
    assert_accessible(page)
    page.goto("/cameras/staff")
    expect(page.locator("#readers tbody tr")).to_contain_text("18")
    assert_accessible(page)
