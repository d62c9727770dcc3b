import cv2
import numpy as np
import pytest

from retinaq.shared.assessment import Features
from retinaq.shared.domain import DmeRisk
from retinaq.workers.features.clinical import agreeing_with, vessel_calibres
from retinaq.workers.features.lesions import find_spots, lesion_load
from retinaq.workers.segmentation.survey import Landmarks

RIGHT_EYE = Landmarks(disc=(0.75, 0.5), fovea=(0.45, 0.5), disc_diameter=0.1)  # 100 px of 1000
LEFT_EYE = Landmarks(disc=(0.15, 0.5), fovea=(0.45, 0.5), disc_diameter=0.1)


def drawn(*circles):
    mask = np.zeros((1000, 1000), np.uint8)
    for x, y, radius in circles:
        cv2.circle(mask, (x, y), radius, 255, -1)
    return mask


def test_lesions_are_counted_in_the_eyes_own_quadrants():
    mask = drawn((600, 200, 10), (650, 300, 10), (200, 800, 20))
    right, left = (lesion_load(find_spots(mask, eye), eye) for eye in (RIGHT_EYE, LEFT_EYE))
    assert (right.count, right.count_by_quadrant.superior_nasal, right.count_by_quadrant.inferior_temporal) == (3, 2, 1)
    assert (left.count_by_quadrant.superior_temporal, left.count_by_quadrant.inferior_nasal) == (2, 1)
    assert right.area_by_quadrant.inferior_temporal == pytest.approx(np.pi * 0.2**2, rel=0.02)


def test_the_distance_to_the_fovea_is_from_a_lesions_edge():
    assert find_spots(drawn((450, 560, 20)), RIGHT_EYE).to_fovea == pytest.approx([0.4], abs=0.01)


def test_nothing_found_counts_nothing():
    load = lesion_load(find_spots(drawn((5, 5, 0)) | 127, RIGHT_EYE), RIGHT_EYE)
    assert (load.count, load.area) == (0, 0)


def test_a_vessel_drawn_7_px_wide_measures_7_px():
    vessels = drawn()
    vessels[:, 747:754] = 255
    assert vessel_calibres(vessels, RIGHT_EYE).mean() * 100 == pytest.approx(7, abs=0.2)


@pytest.mark.parametrize(
    ("dme", "nearest", "kept"),
    [(0, 0.3, None), (0, 2.0, None), (1, 0.3, None), (1, 2.0, 2.0), (2, 0.3, 0.3), (2, 2.0, None)],
)
def test_no_distance_is_given_that_contradicts_the_risk_of_oedema(dme, nearest, kept):
    assert agreeing_with(Features.model_construct(fovea_to_exudate=nearest), DmeRisk(dme)).fovea_to_exudate == kept
