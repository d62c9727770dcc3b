import io
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.services.intake.manifest import DateOrder, match, read_manifest
from retinaq.shared.refusal import Refusal
from retinaq.shared.register.details import Details
from tests.support.camps import zipped

CLEAN = "file,patient,eye,name\na.jpg,007,left,José Núñez\nb.jpg,007,right,José Núñez\n"
EXPECTED = {
    "a.jpg": Details(patient="007", eye="left", name="José Núñez"),
    "b.jpg": Details(patient="007", eye="right", name="José Núñez"),
}


def matched(manifest, files=("a.jpg", "b.jpg"), order=None, folders=()):
    data = manifest.encode() if isinstance(manifest, str) else manifest
    return match(read_manifest(data, order), files, folders)


def one(heading, cell, order=None):
    return matched(f'file,patient,{heading}\na.jpg,1,"{cell}"', ["a.jpg"], order).details["a.jpg"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
        for cell in page["B"]:
            cell.number_format = "000"
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


HEADER = ["File", "Patient", "Eye", "Name"]
LEFT, RIGHT = ["a.jpg", 7, "OS", "José Núñez"], ["b.jpg", "007", "OD", "José Núñez"]
FORMS = {
    "clean": CLEAN,
    "semicolons": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title and empty rows": "Eye camp, Madurai; day 1\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "other headings": 'Laterality;PATIENT ID;File Name;Name\nL.E.; "007" ;A.JPG;José Núñez\n RE ;007\xa0;b;\n',
    "IDs kept as text": CLEAN.replace("007", '="007"'),
    "header repeated": CLEAN + CLEAN,
    "workbook": workbook(Camp=[["Eye camp"], [], HEADER, [*LEFT, "came late"], [], RIGHT]),
    "a sheet a day": workbook(Monday=[HEADER, LEFT], Tuesday=[HEADER, RIGHT], Empty=[]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_result_of_a_clean_file(form):
    matches = matched(FORMS[form])
    assert (matches.details, matches.problems) == (EXPECTED, [])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters(categories=["Lu", "Ll", "Lo", "Nd"], max_codepoint=0x4FFF), min_size=8, max_size=12))
def test_any_script_survives(text):
    assert one("name", text).name == Details(name=text).name


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("DOB", "1960-02-29", {"birth_date": date(1960, 2, 29)}),
        ("Date of birth", "25/12/60", {"birth_date": date(1960, 12, 25)}),
        ("DOB", "12/25/1960 0:00", {"birth_date": date(1960, 12, 25)}),
        ("DOB (dd/mm/yyyy)", "03/04/1960", {"birth_date": date(1960, 4, 3)}),
        ("DOB", "3rd Sept 1960", {"birth_date": date(1960, 9, 3)}),
        ("DOB", "03-Apr-60", {"birth_date": date(1960, 4, 3)}),
        ("DOB", "1960", {"birth_year": 1960}),
        ("Age (years)", "54 y", {"birth_year": date.today().year - 54}),
        ("Capture date", "March 4, 2025", {"captured_on": date(2025, 3, 4)}),
        ("Gender", "F", {"sex": "female"}),
        ("Mobile no.", "+91 98765 43210", {"phone": "+91 98765 43210"}),
        ("VA (RE)", "6/18p", {"acuity_right": 6 / 18}),
        ("acuity_left", "20/40", {"acuity_left": 0.5}),
        ("Left eye vision", "CF 2m", {"acuity_left": 0}),
        ("VA OS (logMAR)", "0,3", {"acuity_left": 0.501}),
        ("Sudden loss of vision?", "Y", {"sudden_loss": True}),
        ("Pregnant", "N/A", {}),
        ("Pregnant", "no", {"pregnant": False}),
        ("Previous laser", "TRUE", {"treated_before": True}),
        ("VA right", "7/10", {"acuity_right": 0.7}),
        ("VA right", "12/10", {"acuity_right": 1.2}),
        ("VA (LE)", "3/10", {"acuity_left": 0.3}),
        ("HbA1c (%)", "7,20", {"notes": {"HbA1c (%)": "7,20"}}),
    ],
)
def test_optional_columns(heading, cell, expected):
    assert one(heading, cell) == Details(patient="1", **expected)


def test_dates_follow_the_option_or_the_rest_of_their_column():
    assert one("dob", "03/04/1960", DateOrder.MONTH_FIRST).birth_date == date(1960, 3, 4)
    column = "file,patient,dob\na.jpg,1,03/04/1960\nb.jpg,2,25/12/1970\n"
    assert matched(column).details["a.jpg"].birth_date == date(1960, 4, 3)
    with pytest.raises(Refusal, match=r"line 2.*ambiguous"):
        matched(column + "c.jpg,3,12/25/1970\n")
    typed = workbook(Camp=[["file", "patient", "dob"], ["a.jpg", "1", datetime(1960, 4, 3)]])
    assert matched(typed).details["a.jpg"].birth_date == date(1960, 4, 3)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("file,patient,dob\n\na.jpg,1,03/04/1960", r'line 3, dob "03/04/1960": the date is ambiguous'),
        ("file,patient,dob\na.jpg,1,31/02/1960", "no such day"),
        ("file,patient,dob\na.jpg,1,22009", "spreadsheet's number"),
        ("file,patient,va left\na.jpg,1,0.3", "logMAR"),
        ("file,patient,va left\na.jpg,1,06-Dec", "become a date"),
        ("file,patient,sudden loss\na.jpg,1,maybe", "yes or no"),
        ("file,patient\na.jpg,1.23457E+11", "rounded"),
        ("file,name,patient\na.jpg,Rao, Asha,1", "more cells than the header"),
        ('file,patient,notes\na.jpg,1,"5 feet\nb.jpg,2,', "Line 2 .* never closed"),
        ("file,patient,patient id\na.jpg,Asha,1", "could each be `patient`"),
        ("a.jpg,1,left", "no header row"),
        ("", "no header row"),
        (b"\xd0\xcf\x11\xe0 cut short", "damaged, has a password"),
        (b"PK\x03\x04 cut short", "workbook"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(manifest, cause):
    with pytest.raises(Refusal, match=cause):
        matched(manifest)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.sampled_from(["eye", "name", "dob", "age", "sex", "phone", "date", "va left logmar", "pregnant"]),
    st.lists(st.sampled_from([*'0169/-., "\n\x01é²', "2025", "May", "E+"]), max_size=8).map("".join),
)
def test_any_cell_is_read_or_refused_in_words(heading, cell):
    try:
        matches = matched(f"file,patient,{heading}\na.jpg,1,{cell}\nb.jpg,{cell},\n")
    except Refusal as refusal:
        assert "line" in str(refusal).casefold()
    else:
        assert matches.details["a.jpg"].patient == "1"


def test_rows_and_files_that_do_not_pair_are_reported():
    matches = matched("file,patient,sudden loss,village\na.jpg,1,,\ngone.jpg,2,yes,\n")
    column, row, file = matches.problems
    assert (column.kind, row.kind, file.kind) == ("unread_column", "row_without_file", "file_without_row")
    assert all(words in row.message for words in ("line 3", "gone.jpg", "sudden loss"))
    assert "b.jpg" in file.message
    assert set(matches.details) == {"a.jpg"}


@pytest.mark.parametrize(
    ("row", "files", "paired"),
    [
        ("a.jpg", ["day1/a.jpg"], {"day1/a.jpg"}),
        ("a.jpg", ["day1/a.jpg", "day2/a.jpg"], set()),
        ("a.jpg", ["a.jpg", "A.jpg", "day1/a.jpg"], {"a.jpg"}),
        ("a.JPG", ["a.jpg", "A.jpg"], set()),
        (r"D:\Export\camp\day1\a.jpg", ["day1/a.jpg", "day2/a.jpg"], {"day1/a.jpg"}),
        ("other camp/a.jpg", ["a.jpg"], set()),
        ("é.jpg", ["e\u0301.jpg"], {"e\u0301.jpg"}),
    ],
)
def test_a_row_pairs_only_when_one_file_fits(row, files, paired):
    assert set(matched(f"file,patient\n{row},1", files, folders=["camp"]).details) == paired


def test_rows_that_contradict_each_other_decide_nothing():
    matches = matched("file,patient,eye\na.jpg,1,L\na.jpg,2,L\nb.jpg,3,L\nb.jpg,3,R\n")
    assert matches.details["a.jpg"] == Details(eye="left", unknown=["patient"])
    assert matches.details["b.jpg"] == Details(patient="3", unknown=["eye"])
    assert [row.details.patient for row in matches.rows] == ["1", "2"]
    assert [problem.kind for problem in matches.problems] == ["contradiction"] * 2
    assert matches.details["a.jpg"].over(Details(patient="9")).patient is None


def test_history_on_one_row_is_the_patients_even_if_that_file_is_missing():
    matches = matched("file,patient,pregnant\na.jpg,1,\ngone.jpg,1,yes\n", ["a.jpg"])
    assert matches.details["a.jpg"].pregnant


@pytest.mark.parametrize(
    ("name", "encoding", "named"),
    [("Иванов Пётр", "cp1251", "1251"), ("王小明", "gbk", "GB"), ("محمد علي", "cp1256", "1256")],
)
def test_a_windows_code_page_is_read_and_named(name, encoding, named):
    matches = matched(CLEAN.replace("José Núñez", name).encode(encoding))
    assert matches.details["a.jpg"].name == name
    [problem] = matches.problems
    assert named in problem.message


@pytest.mark.parametrize("name", ["Müller", "Peña", "Hélène", "Zoë Brontë", "João Simões", "O\u2019Brien"])
def test_western_names_are_not_taken_for_another_script(name):
    matches = matched(CLEAN.replace("José Núñez", name).encode("cp1252"))
    assert (matches.details["a.jpg"].name, matches.problems) == (name, [])


def test_an_accent_at_the_end_of_a_long_file_is_read():
    assert matched("file,patient,name\n" + "\n" * 300_000 + "a.jpg,1,José").details["a.jpg"].name == "José"


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_other_workbooks_are_read(kind):
    """LibreOffice saved both from one sheet, which starts at B3. A hidden sheet gives a.jpg to patient 9."""
    matches = matched(Path(__file__).with_name(f"register.{kind}").read_bytes())
    person = {"patient": "12", "name": "José Núñez", "birth_date": date(1960, 4, 3), "sudden_loss": True}
    assert matches.details == {"a.jpg": Details(**person, eye="left"), "b.jpg": Details(**person, eye="right")}
    [gone] = matches.problems
    assert "Camp, row 6 (patient 007)" in gone.message


def test_a_small_workbook_that_would_fill_the_memory_is_refused():
    far_down = (
        b'<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>'
        b'<table:table-row><table:table-cell table:number-columns-repeated="60"/>'
        b'<table:table-cell office:value-type="float" office:value="1"/></table:table-row></table:table>'
    )
    with zipfile.ZipFile(Path(__file__).with_name("register.ods")) as book:
        parts = {name: book.read(name).replace(b"</table:table>", far_down, 1) for name in book.namelist()}
    with pytest.raises(Refusal, match="far from the rest"):
        matched(zipped(parts))


@pytest.mark.parametrize("headings", ["Left eye file,Right eye file", "Image (OS),Image (OD)", "LE photo,RE photo"])
def test_a_column_for_each_eyes_file(headings):
    matches = matched(f"Patient ID,{headings},Sudden loss\n007,a.jpg,b.jpg,yes\n008,,,no")
    assert matches.details == {
        "a.jpg": Details(patient="007", eye="left", sudden_loss=True),
        "b.jpg": Details(patient="007", eye="right", sudden_loss=True),
    }
    assert [(row.alone, row.details.patient) for row in matches.rows] == [(False, "008")]


@pytest.mark.parametrize(
    "manifest",
    ["file,patient,eye,VA\n7_L,7,L,6/60\n7_R,7,R,6/6", "file,patient,Visual acuity\n7_L,7,6/60\n7_R,7,6/6"],
)
def test_one_acuity_column_is_the_rows_eye(manifest):
    details = matched(manifest, ["7_L", "7_R"]).details
    assert [(d.acuity_left, d.acuity_right) for d in details.values()] == [(0.1, 1), (0.1, 1)]


def test_an_acuity_of_no_eye_is_reported_and_kept():
    matches = matched("file,patient,VA\na.jpg,1,6/60", ["a.jpg"])
    assert matches.details["a.jpg"] == Details(patient="1", notes={"VA": "6/60"})
    assert "which eye" in matches.problems[0].message


def test_a_title_that_mentions_a_patient_is_not_the_header():
    assert matched("Patient,Date\n" + CLEAN).details == EXPECTED
    assert [row.details.patient for row in matched("Patient\nPatient ID;Village\n7;Melur").rows] == ["7"]


def test_no_laser_says_nothing_of_injections():
    rows = matched("patient,laser,injections\n1,no,\n2,no,no\n3,,yes").rows
    assert [row.details.treated_before for row in rows] == [None, False, True]


def test_totals_and_remarks_under_a_register_are_no_patients():
    matches = matched("patient,age,sudden loss\n7,61,yes\nAsha,,\nTotal,61,3\nChecked by the nurse,,\n```")
    assert [row.details.patient for row in matches.rows] == ["7", "Asha"]
    assert [problem.message.split(" is ")[0] for problem in matches.problems] == [
        f"Manifest line {n}" for n in (4, 5, 6)
    ]
