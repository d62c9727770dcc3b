import numpy as np
import pytest

from retinaq.workers.methods.bayes_svm.blocks import bhattacharyya, block_moments, marked_pixels, merge_alike
from retinaq.workers.methods.bayes_svm.density_thresholds import Shade, best_scoring, density_thresholds
from retinaq.workers.methods.bayes_svm.fuzzy_c_means import fuzzy_c_means
from tests.workers.methods.drawings import circle


def noise(side, seed=0):
    return np.random.default_rng(seed).normal(size=(side, side)).astype(np.float32)


def test_density_thresholds_fall_between_the_background_and_each_lesion():
    contrast = 0.7 * noise(256) - 5 * circle(256, (70, 70), 24) + 9 * circle(256, (180, 180), 24)
    depth, height = density_thresholds(contrast.astype(np.float32), np.ones((256, 256), bool))
    assert 2 < depth < 3.5
    assert depth < height < 7.5


def test_the_score_gives_each_response_to_its_class():
    shades = circle(128, (30, 30), 15) * Shade.DARK + circle(128, (90, 90), 15) * Shade.BRIGHT
    response = 0.4 * noise(128) + np.array([0, -4, 4])[shades]
    assert (best_scoring(response, shades, np.ones((128, 128), bool)) == shades).mean() > 0.995


def test_the_distance_between_blocks_sees_mean_and_covariance():
    unit = np.array([0, 0, 0.8, 0.8, 0])  # with the floor, a variance of 1
    assert bhattacharyya(unit, unit) == pytest.approx(0)
    assert bhattacharyya(unit, np.array([2, 0, 4.8, 0.8, 0])) == pytest.approx(2**2 / 8)
    assert bhattacharyya(unit, np.array([0, 0, 3.8, 3.8, 0])) == pytest.approx(np.log(2.5**2 / 4) / 2)


def test_like_blocks_merge_and_unlike_ones_stay_apart():
    plane = np.repeat(np.float32([[5, 5, -5, -5, 0]]), 4, axis=1).repeat(4, axis=0)
    (regions,) = merge_alike(block_moments(plane, plane), np.array([[True] * 4 + [False]]))
    assert regions[0] == regions[1] != regions[2] == regions[3] != regions[4]


def test_only_pixels_in_blocks_that_stand_out_are_marked():
    spot, ordinary = circle(96, (30, 30), 4), circle(96, (70, 70), 4)
    contrast = 0.3 * noise(96) + np.float32(6) * spot
    marked = marked_pixels(spot | ordinary, block_moments(contrast, 0.3 * noise(96, seed=1)))
    assert (marked == spot).all()


def test_fuzzy_c_means_finds_the_centres():
    values = np.repeat([-6, 0, 9], 3000) + np.random.default_rng(0).normal(0, 0.7, 9000)
    assert fuzzy_c_means(values, 3) == pytest.approx([-6, 0, 9], abs=0.15)
