import numpy as np
import pytest

from retinaq.workers.methods.common.burden import depth_and_spread
from retinaq.workers.methods.common.texture import co_occurrence, grey_statistics, oriented_gradients, ternary_patterns

STRIPES = np.tile(np.uint8([0, 32]), (1, 24, 12))  # upright, and two of the sixteen grey levels apart


@pytest.mark.parametrize(("centre", "upper", "lower"), [(100, 0, 0), (103, 0, 0), (80, 8, 0), (120, 0, 8)])
def test_ternary_patterns_count_neighbours_beyond_the_tolerance(centre, upper, lower):
    window = np.full((1, 3, 3), 100, np.uint8)
    window[0, 1, 1] = centre
    assert np.flatnonzero(ternary_patterns(window)).tolist() == [upper, 10 + lower]


def test_co_occurrence_of_stripes_depends_on_the_angle():
    contrast, energy, correlation, homogeneity, entropy = co_occurrence(STRIPES).reshape(5, 4)
    assert contrast == pytest.approx([4, 4, 0, 4])
    assert correlation == pytest.approx([-1, -1, 1, -1])
    assert homogeneity == pytest.approx([0.2, 0.2, 1, 0.2])
    assert energy == pytest.approx(np.sqrt(0.5))
    assert entropy == pytest.approx(np.log(2))


def test_oriented_gradients_follow_a_ramp():
    ramp = np.tile(np.arange(24, dtype=np.uint8), (24, 1))
    assert oriented_gradients(np.stack([ramp, ramp.T])).reshape(2, 4, 6).sum(axis=1).argmax(axis=1).tolist() == [0, 3]


def test_grey_statistics_of_two_equal_levels():
    assert grey_statistics(STRIPES[0], np.ones((24, 24))) == pytest.approx([1, 0.5, -256, 16], rel=0.01)


def test_spread_follows_the_affected_area():
    layer = np.zeros((100, 100), np.uint8)
    assert not depth_and_spread(layer).any()
    layer[50, [20, 80]] = 192  # a prominence of 9
    assert depth_and_spread(layer) == pytest.approx([*np.log1p([2, 9, 9]), 0.3 / 2**0.5, 0, 0.3 / 2**0.5, 0])
