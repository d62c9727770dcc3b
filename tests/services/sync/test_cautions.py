"""The centre's own profile or thresholds may clear a patient whom the laptop did not."""

import pytest


@pytest.mark.portable
def test_a_patient_who_was_flagged_on_the_laptop_stays_referred_until_a_reader_decides(centre, laptop):
    laptop.screen("a", left=3)
    laptop.push()
    centre.grade()
    case = centre.case_of("a")
    assert (case["tier"], case["reason"]) == ("refer", "left eye: flagged on the laptop that sent it")
    centre.read("a")
    laptop.push()
    assert centre.case_of("a")["tier"] == laptop.case_of("a")["tier"] == "clear"


@pytest.mark.parametrize(("found", "tier"), [(2, "audit"), (0, "clear")])
def test_one_who_is_cleared_after_the_laptops_slip_said_otherwise_is_read(centre, laptop, found, tier):
    case = laptop.screen("a", left=found)
    laptop.push()
    centre.grade()
    assert centre.case_of("a")["tier"] == "clear"
    laptop.admin.get(f"/cases/{case}/slip").raise_for_status()
    laptop.push()
    assert centre.case_of("a")["tier"] == tier
