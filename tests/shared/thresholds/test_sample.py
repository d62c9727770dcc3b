import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from retinaq.shared.thresholds.sample import Sample, weights


def sick_patients(caught, missed, weight_of_a_miss=1):
    scores, everyone = np.repeat([0.9, 0.01], [caught, missed]), np.ones(caught + missed, bool)
    return Sample(scores, ~everyone, everyone, everyone, np.repeat([1.0, weight_of_a_miss], [caught, missed]))


def weighed(*groups, earlier=()):
    """Each group is a score, how many have it, how many of them were read, and whether they needed a reader."""
    score = np.concatenate([[score] * size for score, size, *_ in groups])
    read = np.concatenate([np.arange(size) < read for _, size, read, _ in groups])
    needed = np.concatenate([[needed] * size for _, size, _, needed in groups])
    found = weights(score, read, needed, 0.12, earlier)
    return found[np.cumsum([0, *(size for _, size, *_ in groups[:-1])])].tolist()


def test_a_cleared_patient_weighs_by_the_share_that_was_really_read():
    assert weighed((0.8, 40, 40, True), (0.01, 200, 8, False)) == [1, 25]


def test_those_who_had_to_be_read_do_not_stand_for_the_audit():
    assert weighed((0.01, 100, 10, False), (0.01, 6, 6, True)) == [10, 1]


def test_a_backlog_and_an_earlier_threshold_have_their_own_weights():
    assert weighed((0.95, 30, 30, True), (0.2, 60, 6, True)) == [1, 10]
    assert weighed((0.01, 100, 10, False), (0.08, 20, 20, False), earlier=[0.05]) == [10, 1]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.booleans()), min_size=1, max_size=60))
def test_the_readings_of_each_side_stand_for_all_its_patients(patients):
    score, read, needed = map(np.array, zip(*patients, strict=True))
    found = weights(score, read, needed, 0.12, [0.03, 0.3])
    assert ((found >= 1) == read).all()
    for side in (score < 0.12, score >= 0.12):
        assert found[side].sum() == pytest.approx(side.sum() if read[side].any() else 0)


@pytest.mark.parametrize(("caught", "missed"), [(40, 0), (45, 5), (0, 6)])
def test_with_equal_weights_the_interval_is_clopper_and_pearsons(caught, missed):
    found, exact = sick_patients(caught, missed).estimate(0.12), binomtest(caught, caught + missed).proportion_ci()
    assert (found.low, found.high) == pytest.approx(exact, abs=0.02)


def test_a_heavy_reading_moves_the_estimate_and_widens_the_interval():
    found = sick_patients(40, 1, weight_of_a_miss=10).estimate(0.12)
    assert found.value == 0.8
    assert found.low < 0.5 and found.high > 0.98
