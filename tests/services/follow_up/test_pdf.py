"""The PDF, as Poppler reads it."""

import re
import subprocess

import pytest

from tests.support.clinics import review


def poppler(program, pdf, *options):
    return subprocess.check_output([program, *options], input=pdf).decode()


def download(clinic, case, **query):
    answer = clinic.admin.get(f"/cases/{case}/report.pdf", params=query).raise_for_status()
    assert answer.headers["content-disposition"] == f"attachment; filename=case-{case}.pdf"
    return answer.content


def pages(pdf):
    return [" ".join(page.split()) for page in poppler("pdftotext", pdf, "-", "-").split("\f")[:-1]]


def test_it_holds_the_decision_and_both_photographs_and_what_was_typed_stays_text(clinic):
    typed = '#read("/x") *bold* $x$ <b> @preview'
    case = clinic.screen("P1", left=4, name=typed)
    review(clinic.admin, case, left=4, other_findings=["cataract"], note="Ring first \U0010fffd").raise_for_status()
    pdf = download(clinic, case)
    [page] = pages(pdf)
    for words in (typed, "See an eye doctor at once", "Proliferative retinopathy", "cataract; Ring first ?", "Read by"):
        assert words in page
    assert len(re.findall(r" jpeg ", poppler("pdfimages", pdf, "-list", "-"))) == 2


def test_it_counts_as_a_letter_handed_over(clinic):
    case = clinic.screen("P1")
    assert "not read by a clinician" in pages(download(clinic, case))[0]
    review(clinic.admin, case, left=3).raise_for_status()
    assert clinic.listed("/calls", show="changed") == ["P1"]


def test_it_is_in_the_patients_language_and_then_in_english(clinic):
    clinic.admin.patch("/wordings/ta", json={"letter_title": "கண் அறிக்கை"}).raise_for_status()
    case = clinic.screen("P1", name="மீனா", notes={"Language": "Tamil"})
    pdf = download(clinic, case)
    tamil, english = pages(pdf)
    assert "அறிக்கை" in tamil and "Diabetic eye screening report" in english and "மீனா" in english
    assert re.search(r"Tamil.* yes +yes +yes", poppler("pdffonts", pdf, "-"))
    assert len(pages(download(clinic, case, language="en"))) == 1


def test_numbers_keep_their_order_in_a_script_that_runs_leftwards(clinic):
    clinic.admin.patch("/wordings/ar", json={"contact_line": "اتصل على +971 4 123 4567"}).raise_for_status()
    pdf = download(clinic, clinic.screen("P1", name="மீனா አበበ \U0010fffd"), language="ar")
    assert "".join(pages(pdf)).count("?") == 1
    boxes = poppler("pdftotext", pdf, "-bbox", "-", "-")
    words = [(float(x), re.sub(r"\W", "", word)) for x, word in re.findall(r'xMin="([\d.]+)"[^>]*>([^<]+)<', boxes)]
    assert [word for _, word in sorted(words) if word in ("971", "123", "4567")] == ["971", "123", "4567"]
    assert min(x for x, word in words if word == "971") > 300  # on the right of the page


def test_a_name_in_a_script_that_has_no_font_is_refused_and_never_drawn_as_boxes(clinic):
    case = clinic.screen("P1", name="\U00016a70\U00016a71")
    if subprocess.check_output(["fc-list", ":charset=16a70"]):
        pytest.skip("this machine has a font even for Tangsa")
    answer = clinic.admin.get(f"/cases/{case}/report.pdf")
    assert answer.status_code == 409 and "no font for Tangsa" in answer.json()["message"]
