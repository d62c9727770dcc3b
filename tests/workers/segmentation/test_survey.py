import cv2
import numpy as np
import pytest

from retinaq.shared.domain import Laterality
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.survey import FOVEA_IN_VIEW


def anatomy(discs=((130, 75, 11),), fovea=(72, 82), fovea_in_view=True):
    maps, verdicts = np.full((3, 160, 160), -9, np.float32), np.zeros(8)
    for x, y, radius in discs:
        cv2.circle(maps[0], (x, y), radius, 9, -1)
    cv2.circle(maps[2], fovea, 2, 5, -1)
    verdicts[FOVEA_IN_VIEW] = 5 if fovea_in_view else -5
    return Anatomy(maps, verdicts)


def test_landmarks_are_the_centres_of_what_was_seen():
    found = anatomy().landmarks
    assert np.multiply([found.disc, found.fovea], 160) == pytest.approx(
        np.array([[130.5, 75.5], [72.5, 82.5]]), abs=0.1
    )
    assert found.disc_diameter * 160 == pytest.approx(23)


def test_the_disc_is_right_of_the_fovea_in_a_right_eye():
    right, left = anatomy().landmarks, anatomy(discs=[(15, 75, 11)]).landmarks
    assert (right.eye, right.usual, left.eye, left.usual) == (Laterality.RIGHT, True, Laterality.LEFT, True)


def test_a_side_is_not_sure_without_the_usual_layout():
    assert not anatomy(fovea=(120, 135)).landmarks.usual
    unseen = anatomy(fovea_in_view=False).landmarks
    assert (unseen.fovea, unseen.usual) == (None, False)


def test_only_the_likeliest_disc_is_kept():
    found = anatomy(discs=[(130, 75, 11), (40, 40, 5)])
    assert (found.disc(160)[75, 130], found.disc(160)[40, 40]) == (255, 0)


def test_no_disc_means_no_side():
    found = anatomy(discs=[]).landmarks
    assert (found.disc, found.eye) == (None, None)
