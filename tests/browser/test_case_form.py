"""The review form keeps what a reader chose, and signs nothing by accident."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import open_next, press
from tests.support.clinics import graded, review
from tests.support.stack import wait_for

NOTE = "Retinal detachment suspected"


@pytest.fixture
def page(sign_in):
    return sign_in("clinician")


def open_case(page, case):
    page.goto(f"/cases/{case}")
    expect(page.locator("#save")).to_be_enabled()


def finding(page, side, name):
    return page.locator(f"[data-side={side}]").get_by_label(name, exact=True)


def save(page, clinic, case):
    page.locator("#save").click()
    expect(page.locator("#done")).to_contain_text("is saved")
    return clinic.case(case)["reviews"][-1]


@pytest.mark.parametrize("model", [1, 4], ids=["chosen", "confirmed"])
def test_a_chosen_referral_stands_when_a_grade_changes(clinic, page, model):
    open_case(page, case := clinic.screen("P1", left=model))
    page.get_by_label("Refer at once").click()
    finding(page, "left", "0 None").click()
    expect(page.locator("#called-for")).to_have_text("The findings call for: recall")
    assert save(page, clinic, case)["reading"]["action"] == "immediate"


def test_the_work_and_the_claim_outlast_a_look_at_the_letter_and_the_earlier_screening(clinic, page):
    review(clinic.admin, clinic.screen("P1", captured_on="2023-01-01")).raise_for_status()
    open_case(page, case := clinic.screen("P1"))
    press(page, "l 2")
    page.get_by_label("Refer at once").click()
    page.get_by_label("Note, printed").fill(NOTE)
    for link in ("Letter", "2023-01-01"):
        page.get_by_role("link", name=link, exact=True).click()
        page.wait_for_url(lambda url: not url.endswith(f"/cases/{case}"))
        assert clinic.case(case)["claimant"] == "Dr Clinician"
        page.go_back()
        expect(page.locator("#save")).to_be_enabled()
    saved = save(page, clinic, case)
    assert (saved["reading"]["left"]["grade"], saved["reading"]["action"], saved["note"]) == (2, "immediate", NOTE)


def test_a_kept_grade_does_not_hide_a_worse_photograph_that_came_meanwhile(clinic, page):
    open_case(page, case := clinic.screen("P1", left=1))
    press(page, "l 0 r 2")
    clinic.photograph("retake.jpg", 4, patient="P1", eye="left")
    open_case(page, case)
    expect(finding(page, "right", "2 Moderate")).to_be_checked()
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Choose a grade for the left eye.")


def test_closing_a_second_tab_leaves_the_claim_with_the_first(clinic, page):
    open_case(page, case := clinic.screen("P1", left=3))
    second, calls = page.context.new_page(), []
    page.context.on("request", lambda request: calls.append(request.method))
    with second.expect_response("**/claim?*"):
        second.goto(page.url)
    second.goto("/worklist")
    expect(second.locator("tbody")).to_contain_text("open with Dr Clinician")
    assert "DELETE" not in calls and clinic.case(case)["claimant"]
    page.goto("/worklist")
    wait_for(lambda: clinic.case(case)["claimant"] is None)


def test_a_saved_reading_is_said_to_be_saved_when_only_the_next_case_fails(clinic, page):
    open_case(page, case := clinic.screen("P1", left=4))
    page.route("**/worklist/next?*", lambda route: route.abort())
    assert save(page, clinic, case)["reading"]["action"] == "immediate"
    expect(page.get_by_role("alert")).to_contain_text("The next case could not be opened.")
    expect(page.locator("#save")).to_be_disabled()


def test_after_a_network_cut_the_referral_is_that_of_the_findings_saved(clinic, page):
    open_case(page, case := clinic.screen("P1", left=4))
    page.context.set_offline(True)
    press(page, "l 0")
    expect(page.get_by_label("Refer at once")).not_to_be_checked()
    page.context.set_offline(False)
    assert save(page, clinic, case)["reading"]["action"] == "recall"


def test_a_doubled_key_does_not_sign_the_next_case(clinic, page):
    first, second = clinic.screen("P1", left=4), clinic.screen("P2", left=3)
    page.clock.install()
    page.goto("/worklist")
    open_next(page)
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("P2")
    page.wait_for_load_state("networkidle")
    press(page, "Enter")
    expect(page.locator("#save")).to_be_disabled()
    assert [len(clinic.case(case)["reviews"]) for case in (first, second)] == [1, 0]


def test_an_eye_that_was_not_shown_is_not_signed_as_healthy(clinic, page):
    job = clinic.photograph("P1_left.jpg", 0, patient="P1", eye="left")
    page.route(f"**/photographs/{job['id']}/*", lambda route: route.abort())
    open_case(page, job["episode"])
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("Choose a grade for the left eye.")
    for keys, side in (("l 0 Enter", "left"), ("l u r 0 Enter", "right")):
        press(page, keys)
        expect(page.get_by_role("alert")).to_contain_text(f"No photograph of the {side} eye is shown.")
    assert clinic.case(job["episode"])["reviews"] == []
    press(page, "u")
    assert save(page, clinic, job["episode"])["reading"]["action"] == "dilated_exam"


def test_no_retinopathy_takes_the_exudates_with_it(clinic, page):
    open_case(page, case := clinic.screen("P1", left=graded(2, dme=2)))
    press(page, "l 0 3")
    expect(finding(page, "left", "DME 2")).to_be_checked()
    press(page, "0")
    expect(finding(page, "left", "DME 2")).to_be_disabled()
    reading = save(page, clinic, case)["reading"]
    assert (reading["left"]["dme"], reading["action"]) == (0, "recall")


def test_an_amendment_needs_its_own_reason_for_a_milder_referral(clinic, page):
    case = clinic.screen("P1", left=2)
    review(clinic.admin, case, left=2, action="recall", note="Under care elsewhere").raise_for_status()
    page.goto(f"/cases/{case}")
    expect(page.get_by_label("Recall")).to_be_checked()
    press(page, "l 4")
    expect(page.get_by_label("Refer at once")).to_be_checked()
    page.get_by_label("Recall").click()
    page.locator("#save").click()
    expect(page.get_by_role("alert")).to_contain_text("Say in the note")
    page.get_by_label("Refer at once").click()
    assert save(page, clinic, case)["note"] == ""
    assert "Under care elsewhere" not in clinic.admin.get(f"/cases/{case}/letter").text


def test_the_earlier_screening_stands_beside_the_present_one_and_moves_with_it(clinic, page, assert_accessible):
    clinic.screen("P1", captured_on="2023-01-01")
    open_case(page, clinic.screen("P1"))
    now, then = page.locator("[data-side=left]"), page.locator("#earlier")
    whole = now.locator("canvas").bounding_box()
    press(page, "c l")
    expect(then.locator("h2")).to_have_text("Left eye on 2023-01-01")
    expect(then.locator(".zoom")).to_contain_text("%")
    assert [pane.locator("canvas").bounding_box()["width"] for pane in (now, then)] == [whole["width"]] * 2
    assert_accessible(page)

    # With the originals kept away, both panes show the same preview.
    page.route("**/original", lambda route: route.abort())
    shown = "[...document.querySelectorAll('.active canvas, #earlier canvas')].map((canvas) => canvas.toDataURL())"
    seen = []
    for move in (lambda: press(page, "z ArrowLeft"), lambda: then.locator("canvas").dblclick()):
        move()
        wait_for(lambda: len(pair := set(page.evaluate(shown))) == 1 and pair not in seen and not seen.append(pair))
    expect(now.locator("canvas")).not_to_have_class(re.compile("zoomed"))
