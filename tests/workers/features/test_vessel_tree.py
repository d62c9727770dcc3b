import cv2
import numpy as np
import pytest

from retinaq.workers.features.vessel_tree import (
    centre_lines,
    crossing_numbers,
    measure_tree,
    profile_diameter,
    thickness,
)


def straight_vessel(width, degrees):
    y, x = np.mgrid[-48:49, -48:49]
    angle = np.radians(degrees)
    across, along = y * np.cos(angle) - x * np.sin(angle), x * np.cos(angle) + y * np.sin(angle)
    return (np.clip(width / 2 + 0.5 - np.abs(across), 0, 1) * (np.abs(along) < 40) * 255).astype(np.uint8)


@pytest.mark.parametrize("degrees", [0, 30, 45, 90, 110])
@pytest.mark.parametrize("width", [3, 7])
def test_a_drawn_vessel_measures_its_width(width, degrees):
    vessel = straight_vessel(width, degrees)
    skeleton = centre_lines((vessel > 127) * np.uint8(255))
    points = 28 + np.argwhere(skeleton[28:-28, 28:-28])[:, ::-1]
    assert thickness(vessel, skeleton, points).mean() == pytest.approx(width, abs=0.3)
    assert profile_diameter(150 - vessel // 4, skeleton, points).mean() == pytest.approx(width, abs=0.3)


def test_crossing_numbers_find_the_ends_and_branches_of_a_tree():
    tree = np.zeros((64, 64), np.uint8)
    for limb in (
        ((30, 60), (30, 40)),
        ((30, 40), (10, 20)),
        ((30, 40), (45, 25)),
        ((45, 25), (45, 5)),
        ((45, 25), (60, 25)),
    ):
        cv2.line(tree, *limb, 1)
    crossings = crossing_numbers(tree > 0)
    assert {(x, y) for y, x in np.argwhere(crossings == 1)} == {(30, 60), (10, 20), (45, 5), (60, 25)}
    assert {(x, y) for y, x in np.argwhere(crossings >= 3)} == {(30, 40), (45, 25)}


def test_the_main_vessel_is_thicker_than_its_branches():
    vessels = np.zeros((160, 160), np.uint8)
    vessels[77:84, 10:150] = vessels[20:80, 79:82] = 255
    tree = measure_tree(vessels, 150 - vessels // 4)
    assert (tree.ends, tree.branches) == (3, 1)
    assert tree.main_thickness == pytest.approx(7, abs=0.6)
    assert tree.branch_thickness == pytest.approx((7 + 7 + 3) / 3, abs=0.6)
    assert tree.vein_diameter == pytest.approx(7, abs=0.6)


def test_no_vessels_measure_nothing():
    assert not any(measure_tree(np.zeros((32, 32), np.uint8), np.zeros((32, 32), np.uint8)))
