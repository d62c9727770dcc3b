import csv

from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.tables.writing import csv_lines


def written(*cells):
    return next(csv.reader(csv_lines([cells])))


def test_ids_and_names_come_back_as_given():
    cells = ["007", "-12", "+919876543210", "1e5", 'O\'Brien, "Pat"', "कैंप/आँख.jpg", "a=b", "'quoted"]
    assert written(*cells) == cells
    assert written(None, True, False, -1.5, 0) == ["", "true", "false", "-1.5", "0"]


@settings(derandomize=True)
@given(st.text(" \t\r\n", max_size=2), st.sampled_from("=+-@"), st.text("0123456789+-.", max_size=4))
def test_no_cell_is_a_formula(padding, sign, number):
    formula = f"{padding}{sign}{number}A1"
    assert written(formula) == [f"'{formula}"]
