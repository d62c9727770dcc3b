import numpy as np
import pytest
from sklearn.preprocessing import scale

from retinaq.workers.methods.dfir.group_lasso import group_lasso, select_groups
from retinaq.workers.methods.dfir.sliding_windows import window_histogram

STRIPES = np.tile(np.uint8([0, 32]), (1, 24, 12))  # upright, and two of the sixteen grey levels apart


def grouped_table():
    random = np.random.default_rng(0)
    table = scale(random.normal(size=(300, 24)))
    target = table[:, 8:12] @ [2, -2, 1, 0.1] + table[:, 16:20] @ [1, 0, -1, 0.5] + random.normal(0, 0.5, 300)
    return table, target, np.arange(6).repeat(4)


@pytest.mark.parametrize("column", range(11))
def test_the_two_sweeps_see_every_pixel_once(column):
    plane = np.zeros((5, 11))
    plane[3, column] = 5
    assert window_histogram(plane, (3, 4), np.array([1])).tolist() == [15, 1]


def test_group_sparsity_zeroes_whole_groups_of_noise():
    table, target, groups = grouped_table()
    assert ((group_lasso(table, target, groups, 0.15) != 0) == np.isin(groups, (2, 4))).all()


def test_without_a_penalty_the_group_lasso_is_least_squares():
    table, target, groups = grouped_table()
    assert group_lasso(table, target, groups, 0) == pytest.approx(np.linalg.lstsq(table, target)[0], abs=1e-4)


def test_groups_are_selected_strongest_first():
    assert select_groups(*grouped_table(), 2).tolist() == [2, 4]
