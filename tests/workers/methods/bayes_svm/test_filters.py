import numpy as np
import pytest

from retinaq.workers.methods.bayes_svm.block_kernel import block_orientations, normalised_gaussian

EVERYWHERE = np.full((256, 256), 255, np.uint8)


def noisy(spread, level=100):
    return np.rint(level + spread * np.random.default_rng(0).normal(size=(256, 256))).astype(np.uint8)


@pytest.mark.parametrize("degrees", [20, 45, 90, 135])
def test_a_block_takes_the_orientation_of_its_stripes(degrees):
    y, x = np.mgrid[:64, :64]
    angle = np.radians(degrees)
    stripes = np.uint8(128 + 60 * np.sin((y * np.cos(angle) - x * np.sin(angle)) / 2))
    assert np.degrees(block_orientations(stripes)) == pytest.approx(degrees, abs=3)


def test_the_block_kernel_narrows_the_gap_between_a_rough_and_a_smooth_half():
    plane = np.hstack([noisy(3)[:, :128], noisy(9)[:, 128:]])
    evened = normalised_gaussian(plane, EVERYWHERE)
    assert evened[:, 160:].std() / evened[:, :96].std() < 2.6
