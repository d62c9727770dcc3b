import cv2
import numpy as np
import pytest

from retinaq.workers.methods.common.background import grain, subtract_background
from retinaq.workers.methods.common.equalisation import clahe_colour, equalise
from retinaq.workers.methods.common.gabor import blob_response, deepen_lines, gabor_bank
from retinaq.workers.methods.common.working_picture import working_picture
from tests.workers.methods.drawings import circle, field_of

EVERYWHERE = np.full((256, 256), 255, np.uint8)


def noisy(spread, level=100):
    return np.rint(level + spread * np.random.default_rng(0).normal(size=(256, 256))).astype(np.uint8)


def test_the_working_picture_has_no_edge_at_the_rim():
    pixels, mask = working_picture(field_of(circle(512, (256, 256), 256)[..., None] * np.uint8([40, 100, 140])))
    assert mask[256, 256] and not mask[0, 0]
    assert np.abs(pixels.astype(int) - (40, 100, 140)).max() <= 1


def test_background_subtraction_removes_a_ramp_and_keeps_a_spot():
    plane = np.tile(np.linspace(80, 160, 256), (256, 1)).astype(np.uint8)
    plane[126:131, 126:131] += 30
    contrast = subtract_background(plane, EVERYWHERE)
    assert contrast[128, 128] > 15
    assert np.abs(contrast[:100, 30:-30]).max() < 1


def test_grain_is_the_deviation_of_the_noise_whatever_the_lesions():
    contrast = np.random.default_rng(0).normal(0, 2, (256, 256))
    contrast[:6] = 100
    assert grain(contrast, EVERYWHERE) == pytest.approx(2, rel=0.06)


def test_equalisation_counts_only_the_field():
    plane = noisy(12)
    plane[:128] = 0
    quartiles = np.percentile(equalise(plane, (plane > 0) * np.uint8(255))[128:], (25, 50, 75))
    assert quartiles == pytest.approx((64, 128, 191), abs=10)


def test_clahe_raises_contrast_but_within_its_limit():
    plane = noisy(2)
    assert 1.5 < clahe_colour(cv2.merge([plane] * 3)).std() / plane.std() < 5


@pytest.mark.parametrize(("end", "orientation"), [((0, 30), 0), ((30, 0), 3)])
def test_the_gabor_filter_along_a_line_answers_most(end, orientation):
    plane = cv2.line(np.zeros((65, 65), np.float32), (32 - end[0], 32 - end[1]), (32 + end[0], 32 + end[1]), 1, 2)
    assert gabor_bank(plane, 8, 2)[:, 32, 32].argmax() == orientation


def test_gabor_enhancement_deepens_a_vessel_and_leaves_the_background():
    plane = np.full((64, 64), 100, np.uint8)
    plane[:, 31:34] = 70
    deepened = deepen_lines(plane)
    assert deepened[32, 32] < 65
    assert abs(int(deepened[32, 8]) - 100) <= 3


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_blob_response_prefers_a_spot_to_a_line_of_its_width(sign):
    contrast = circle(64, (16, 32), 1).astype(np.float32)
    contrast[:, 47:50] = 1
    response = sign * blob_response(sign * contrast, 0.2, 1.6)
    assert response[32, 16] > 1.5 * response[32, 48] > 0
