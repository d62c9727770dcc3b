import numpy as np
import pytest

from retinaq.shared.domain import Layer
from retinaq.workers.enhancement.working_picture import green, working_picture
from retinaq.workers.segmentation import vessels
from retinaq.workers.segmentation.blocks import bhattacharyya, block_moments, marked_pixels, merge_alike
from retinaq.workers.segmentation.candidates import LESION
from retinaq.workers.segmentation.density_thresholds import Shade, best_scoring, density_thresholds
from retinaq.workers.segmentation.fuzzy_c_means import fuzzy_c_means
from retinaq.workers.segmentation.layers import THRESHOLD
from retinaq.workers.segmentation.lesion_kinds import as_level, as_prominence, bright_lesions
from retinaq.workers.segmentation.mean_shift import mean_shift_disc
from tests.workers.methods import drawings
from tests.workers.methods.drawings import circle, dice


def noise(side, seed=0):
    return np.random.default_rng(seed).normal(size=(side, side)).astype(np.float32)


@pytest.mark.parametrize(
    ("find", "least"),
    [
        (vessels.top_hat_vessels, 0.8),
        (vessels.median_vessels, 0.8),
        (vessels.kirsch_vessels, 0.4),  # it finds the two edges, and not the middle
    ],
)
def test_drawn_vessels_are_found(find, least):
    pixels, mask = working_picture(drawings.retina(diseased=False))
    assert dice(find(green(pixels), mask) > 0, drawings.vessel_mask() > 0) > least


def test_local_entropy_cuts_between_two_classes_that_are_equally_varied():
    bars = np.tile(np.arange(128) % 32 < 4, (128, 1))
    plane = np.uint8(150 - 60 * bars + np.random.default_rng(0).integers(-12, 13, bars.shape))
    assert dice(vessels.local_entropy_vessels(plane, np.full_like(plane, 255)) > 0, bars) > 0.85


def test_mean_shift_climbs_to_the_disc_from_beside_it():
    plane = green(drawings.retina(diseased=True).pixels)
    found = mean_shift_disc(plane, (355 / 512, 280 / 512), 2 * drawings.DISC_RADIUS / 512)
    assert dice(found >= THRESHOLD, circle(512, drawings.DISC, drawings.DISC_RADIUS)) > 0.85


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


def test_a_layer_crosses_its_threshold_where_a_candidate_becomes_a_lesion():
    assert as_level(LESION - 0.01) < THRESHOLD <= as_level(LESION + 0.01)
    assert as_prominence(as_level(np.array([0, 2, 9]))) == pytest.approx([0, 2, 9], abs=0.2)


def test_a_wide_faint_patch_is_a_soft_exudate_and_a_strong_one_is_hard():
    faint, strong = circle(64, (16, 16), 6), circle(64, (48, 48), 6)
    layers = bright_lesions(faint | strong, np.float32(4 * faint + 12 * strong))
    assert ((layers[Layer.SOFT_EXUDATES] >= THRESHOLD) == faint).all()
    assert ((layers[Layer.HARD_EXUDATES] >= THRESHOLD) == strong).all()
