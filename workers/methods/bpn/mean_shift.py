"""The optic disc by mean shift."""

import cv2
import numpy as np
from skimage.filters import threshold_otsu
from skimage.morphology import disk

from retinaq.workers.arrays import Array
from retinaq.workers.segmentation.survey import Point

_SIDE = 128


def mean_shift_disc(plane: Array, start: Point, diameter: float) -> Array:
    """A mask of the bright region that a window about one `diameter` wide climbs to from `start` (unit coordinates).

    Closing takes the vessels off the disc. The window then moves to the centroid of its brightness until it rests,
    and Otsu's threshold around that place gives the outline.
    """
    closed = cv2.morphologyEx(cv2.resize(plane, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), cv2.MORPH_CLOSE, disk(2))
    width = round(diameter * _SIDE)
    corner = np.clip(np.array(start) * _SIDE - width / 2, 0, _SIDE - width).astype(int).tolist()
    brightness = np.maximum(closed - np.median(closed).astype(np.float32), 0) ** 2
    _, (left, top, _, _) = cv2.meanShift(brightness, (*corner, width, width), (cv2.TERM_CRITERIA_COUNT, 20, 0))
    centre = left + width // 2, top + width // 2
    around = cv2.circle(np.zeros_like(closed), centre, round(0.75 * width), (1,), -1) > 0
    count, parts = cv2.connectedComponents(np.asarray(around & (closed > threshold_otsu(closed[around])), np.uint8))
    largest = 1 + np.bincount(np.asarray(parts, np.int32).ravel(), minlength=max(count, 2))[1:].argmax()
    return cv2.resize((parts == largest) * np.uint8(255), plane.shape[::-1])
