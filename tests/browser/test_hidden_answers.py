from playwright.sync_api import expect

from retinaq.shared.database.clinic import reviews
from tests.support.clinics import graded
from tests.support.jobs import rows


def read(page, *keys):
    expect(page.locator("#save")).to_be_enabled()
    for key in (*keys, "Enter"):
        page.keyboard.press(key)


def test_a_reader_sees_the_answer_only_after_reading_and_only_if_it_fears_more(clinic, sign_in, assert_accessible):
    clinic.rules(hidden_answer_percent=100, audit_percent=100)
    well, sick = clinic.screen("well"), clinic.screen("sick", right=graded(3, dme=2), pregnant=True)
    page = sign_in("clinician")
    page.goto("/worklist")
    expect(page.locator("tbody th a")).to_have_text(["sick", "well"])
    expect(page.locator("tbody")).not_to_contain_text("NPDR")

    page.goto(f"/cases/{sick}")
    assert not any(words in page.locator("main").inner_html() for words in ("NPDR", "urgent", "overlay.png", "Model:"))
    expect(page.locator(".patient")).to_contain_text("pregnant")
    expect(page.locator("[name$='.finding']:checked, [name=action]:checked")).to_have_count(0)
    assert_accessible(page)
    read(page)
    expect(page.locator("#problem")).to_contain_text("Choose a grade")
    read(page, "0", "l", "0")
    expect(page.locator("#done")).to_contain_text("The model suspected more")
    expect(page.locator("[data-side=right]")).to_contain_text("Model: severe NPDR, DME risk 2")

    page.goto(f"/cases/{well}")
    read(page, "0", "l", "0")
    page.wait_for_url("**/worklist?*")
    assert [(row.answer_hidden, row.needed_reader) for row in rows(clinic.backend, reviews)] == [
        (True, True),
        (True, False),
    ]
