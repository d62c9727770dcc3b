import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.register.file_names import NamePattern


def read(path, template=None):
    details = NamePattern(template).read(path)
    return details.patient, details.eye


@pytest.mark.parametrize(
    ("path", "patient", "eye"),
    [
        ("123_left.jpg", "123", "left"),
        ("day 1/007_RIGHT.JPEG", "007", "right"),
        ("P07-OD.png", "P07", "right"),
        ("Patient12_R_2.tif", "Patient12", "right"),
        ("MDU-0042 os (2).jpg", "MDU-0042", "left"),
        ("100_l1.jpg", "100", "left"),
        ("4711_20250301_101500_Color_R_001.jpg", "4711", "right"),
        ("MDU_12_2025-03-01_10-15-00_OS.jpg", "MDU_12", "left"),
        ("P12_20250301_L.jpg", "P12", "left"),
        ("20250301-007_L.jpg", "20250301-007", "left"),
        ("87654321_L.jpg", "87654321", "left"),
        ("रोगी12_LE", "रोगी12", "left"),
    ],
)
def test_the_default_reads_a_whole_name(path, patient, eye):
    assert read(path) == (patient, eye)


@pytest.mark.parametrize(
    "path",
    [
        "IMG_0042.jpg",
        "IDRiD_01.jpg",
        "IMG_0042_L.jpg",
        "fundus_left.jpg",
        "123/left.jpg",
        "123_leftover.jpg",
        "123_left_final.jpg",
        "copy of 123_left.jpg",
        "12_left_right.jpg",
        "123l.jpg",
        "123_left.right.jpg",
    ],
)
def test_the_default_never_guesses(path):
    assert read(path) == (None, None)


@pytest.mark.parametrize(
    "start",
    [
        *("20250301", "2025-03-01", "01032025", "03-31-2025", "20250301101500", "20250301-1015", "Visit_20250301"),
        *("Visit_20250301_101500", "IM0001", "Capture1", "Snap_12", "Fundus-3", "IMG_20250301_101500"),
    ],
)
def test_a_date_or_a_cameras_counter_is_no_id(start):
    assert read(f"007/{start}_OD.jpg") == (None, None)


@pytest.mark.parametrize(
    ("template", "path", "expected"),
    [
        ("{patient}/{eye}*", "camp/007/OS 2.jpg", ("007", "left")),
        ("{patient}/{eye}*", "camp/007/report.jpg", (None, None)),
        ("{patient}/*", "A.1/IMG_1.jpg", ("A.1", None)),
        ("{patient}_{eye}_*", "A_1_OD_f_1.jpg", ("A_1", "right")),
        ("*_{patient}_{eye}.jpg", "20250301_77_L.JPG", ("77", "left")),
        ("{patient}", "0042.jpg", ("0042", None)),
        ("({patient}) {eye}", "(9) R.png", ("9", "right")),
    ],
)
def test_a_template_may_use_folders(template, path, expected):
    assert read(path, template) == expected


@pytest.mark.parametrize("template", ["plain", "{id}_{eye}", "{eye}{eye}", "*{patient}", r"(?P<patient>\d+)"])
def test_a_template_that_cannot_work_is_refused(template):
    with pytest.raises(ValueError, match="pattern"):
        NamePattern(template)


@settings(derandomize=True)
@given(st.from_regex(r"[A-H]{0,3}[0-9]{1,7}", fullmatch=True), st.sampled_from("_- "))
def test_an_id_comes_back_unchanged(patient, separator):
    assert read(f"camp/{patient}{separator}OS.jpg") == (patient, "left")


@pytest.mark.parametrize(
    "start",
    [
        *("a/250301", "a/310325", "a/25-03-01", "a/1-3-2025", "a/01Mar2025", "a/250301-101500", "a/20250301-2"),
        *("a/Visit250301", "007/1", "P07/Left eye/Field1"),
    ],
)
def test_an_id_may_be_a_day_or_a_shots_number(start):
    assert NamePattern().may_misread(f"{start}_OD.jpg")
    assert not NamePattern("{patient}_{eye}").may_misread(f"{start}_OD.jpg")


@pytest.mark.parametrize("start", ["day 1/007", "a/987654", "007/007", "2025/007", "20250301/007", "2025/03/01/P7"])
def test_a_plain_id_is_not_in_doubt(start):
    assert not NamePattern().may_misread(f"{start}_OD.jpg")
