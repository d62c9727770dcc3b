"""Slips and letters as they come out of the printer, and the page that translates them."""

import re
import unicodedata

import pytest
from playwright.sync_api import expect

from retinaq.shared.database.columns import now
from tests.browser.chromium import printed_pages, printed_words
from tests.support.clinics import review

PHONE_NUMBER = "+971 4 123 4567"


def read_leftwards(word):
    """pdftotext gives a word's letters as they stand on the paper, from the left, and in their joined forms."""
    return unicodedata.normalize("NFKC", word[::-1])


@pytest.mark.parametrize("kind", ["slip", "letter"])
def test_arabic_paper_has_no_english_and_its_numbers_in_order(clinic, sign_in, kind):
    clinic.rules(name="Eye programme", contact=f"Call {PHONE_NUMBER}")
    english = clinic.admin.get("/wordings/en").json()
    arabic = {key: " ".join(["نص", *re.findall(r"\$\w+", str(text))]) for key, text in english.items()}
    arabic |= {"programme_name": "برنامج", "contact_line": f"اتصل {PHONE_NUMBER}", "advice_routine": "موعد $due"}
    clinic.admin.put("/wordings/ar", json=arabic | {"right_to_left": True}).raise_for_status()
    clinic.admin.patch("/users/1", json={"name": "سعاد"}).raise_for_status()
    case = clinic.screen(
        "0042", left=2, site="دبي", name="مريم", birth_date="1960-03-04", pregnant=True, acuity_left=0.25
    )
    review(clinic.admin, case, left=2, other_findings=["cataract"]).raise_for_status()

    page = sign_in("coordinator")
    page.goto(f"/cases/{case}/{kind}?language=ar")
    lines = printed_words(page)
    from_the_left = [" ".join(line) for line in lines]
    assert not re.search("[A-Za-z]", "".join(from_the_left))
    [contact] = [line for line in lines if PHONE_NUMBER in " ".join(line)]
    assert read_leftwards(contact[-1]) == "اتصل"
    assert read_leftwards(lines[0][0]) == "برنامج"
    dates = re.findall(r"\d+-\d+-\d+", " ".join(from_the_left))
    today, due = now().date().isoformat(), clinic.case(case)["referrals"][0]["due_on"]
    assert sorted(dates) == sorted(["1960-03-04", due, *[today] * (3 if kind == "letter" else 2)])
    assert "6/24" in " ".join(from_the_left)


def test_a_batchs_slips_print_one_to_a_sheet_each_in_its_patients_language(clinic, sign_in):
    for language, title in (("fr", "Résultat"), ("es", "Resultado")):
        clinic.admin.put(f"/wordings/{language}", json={"slip_title": title}).raise_for_status()
    for patient in ("P1", "P2"):
        clinic.screen(patient)
    clinic.screen("P3", left=None)
    clinic.screen("elsewhere", site="South")
    clinic.camp().post([("manifest", ("m.csv", b"patient,Language\nP2,Spanish\n"))], "manifest").raise_for_status()
    page = sign_in("administrator")
    page.goto("/programme")
    north = page.locator("#sites form", has_text="North")
    north.get_by_role("combobox").select_option(label="French · français")
    north.get_by_role("button").click()
    expect(page.locator("#done")).to_have_text("The language of North is saved.")

    page.goto(f"/batches/{clinic.camp().id}/slips")
    expect(page.get_by_text("No slip for P3")).to_be_visible()
    first, second = printed_pages(page)
    assert "P1" in first and "Résultat" in first
    assert "P2" in second and "Resultado" in second


def test_a_language_is_asked_for_by_name_and_saved_without_undoing_a_colleague(clinic, sign_in):
    page = sign_in("administrator")
    page.goto("/programme")
    for typed, shown in (("Urdhu", "No language is known as “Urdhu”"), ("urdu", "Urdu · اردو")):
        page.get_by_label("Another language").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    expect(page.get_by_label("Written from right to left")).to_be_checked()

    clinic.rules(second_read=True)
    clinic.admin.patch("/wordings/ur", json={"absent": "غائب"}).raise_for_status()
    page.get_by_label("Where patients go").fill("Room 4")
    page.get_by_label("slip title").fill("معائنہ")
    for button in ("Save the rules", "Save the words"):
        page.get_by_role("button", name=button).click()
    expect(page.locator("output")).to_have_text(["Saved.", "Saved."])
    rules, words = (clinic.admin.get(path).json() for path in ("/programme", "/wordings/ur"))
    assert (rules["contact"], rules["second_read"]) == ("Room 4", True)
    assert (words["slip_title"], words["absent"], words["right_to_left"]) == ("معائنہ", "غائب", True)

    page.get_by_label("slip title").fill("$nmae")
    page.get_by_role("button", name="Save the words").click()
    expect(page.get_by_role("alert")).to_contain_text("slip title: $nmae is not one of")
    expect(page.locator("output")).to_have_text(["Saved.", ""])


def test_a_letter_fits_one_sheet_and_never_says_no_retinopathy_beside_exudates(clinic, sign_in):
    case = clinic.screen("P1", name="Asha Rao", birth_date="1960-03-04", pregnant=True, acuity_left=0.25)
    review(clinic.admin, case, left={"grade": 0, "dme": 2}, right=1, note="Seen with her son").raise_for_status()
    page = sign_in("coordinator")
    page.goto(f"/cases/{case}/letter")
    [sheet] = printed_pages(page)
    assert "Hard exudates near the fovea" in sheet and "No diabetic retinopathy" not in sheet
    assert re.search(rf"Date of reading +{now().date()}", sheet)
