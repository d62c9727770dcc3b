import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.register.programme_ids import among, one_spelling


@pytest.mark.parametrize(
    "typed", ["943 476 5919", "943-476-5919", " 9434765919.0", "९४३४७६५९१९", "943\u00a0476\u200b5919"]
)
def test_a_number_is_the_same_however_it_is_typed(typed):
    assert one_spelling(typed) == "9434765919"


@pytest.mark.parametrize("typed", ["pending", "0", "0000 0000", "999-999-9999", "--", "1" * 65])
def test_what_stands_in_for_a_number_is_none(typed):
    with pytest.raises(ValueError, match="own number"):
        one_spelling(typed)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(max_size=12))
def test_a_stored_number_is_read_as_itself(text):
    number = one_spelling(f"1{text}")
    assert one_spelling(number) == number


@pytest.mark.parametrize(
    ("own", "others", "found"),
    [
        (("7", ""), [("AB-123456", "")], "AB123456"),
        (("7", ""), [("555123", "CITY_HOSPITAL"), ("9434765919", "NHS")], "9434765919"),
        (("9434765919", "NATIONAL_ID"), [], "9434765919"),
        (("7", ""), [("555123", "CITY_HOSPITAL"), ("555123", "")], None),
        (("7", ""), [("555123", ""), ("555124", "")], None),
        (("555123", ""), [("555123", "")], None),
        (("7", ""), [("12", "")], None),
    ],
)
def test_a_dicom_file_gives_one_only_beyond_doubt(own, others, found):
    assert among(own, others) == found
