import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.domain import Laterality
from retinaq.workers.labels import LabelError, read_sets


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camp")
    for name in ("007_left.jpg", "007_right.jpg"):
        (folder / name).touch()

    def read(text, encoding="utf-8"):
        (folder / "labels.csv").write_text(text, encoding)
        return read_sets([folder])

    return read


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    order=st.permutations(range(3)),
    delimiter=st.sampled_from(",;\t"),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    title=st.sampled_from(["", "Camp grades\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    two=st.sampled_from(["2", " 2 ", "2.0"]),
)
def test_a_table_reads_the_same_however_it_was_saved(read, order, delimiter, case, title, encoding, two):
    table = [list(map(case, ("file", "grade", "eye"))), ["007_left.jpg", two, "OS"], ["007_right.jpg", "", "R"]]
    rows = read(title + "\n".join(delimiter.join(line[index] for index in order) for line in table), encoding)
    assert [(row.grade, row.eye) for row in rows] == [(2, Laterality.LEFT), (None, Laterality.RIGHT)]


def test_a_patients_eyes_share_a_fold_that_is_never_the_reporting_one(read):
    left, right = read("file,grade\n007_left.jpg,0\n007_right.jpg,1")
    assert (left.group, left.fold) == ("007", right.fold)
    assert left.fold != 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,grade\n007_left.jpg,5", 'line 2: the grade "5" cannot be read: write a whole number from 0 to 4'),
        ("file,grade\n007_left.jpg,1.5", 'the grade "1.5"'),
        ("file,grade\n008_left.jpg,1", 'there is no file "008_left.jpg"'),
        ("file,grade\n007_left.jpg,1\n007_left.jpg,2", "line 3: 007_left.jpg is on an earlier row too"),
        ("file,level\n007_left.jpg,1", "no column of labels"),
        ("file,grade,Grade\n007_left.jpg,1,2", "two columns named `grade`"),
        ("image,grade\n007_left.jpg,1", "the column `file`"),
    ],
)
def test_a_table_that_cannot_be_trusted_names_the_cause(read, text, message):
    with pytest.raises(LabelError, match=message):
        read(text)
