"""Remove the vessels from a contrast picture, and leave the spots that may be lesions."""

from functools import cache, reduce
from typing import NamedTuple

import cv2
import numpy as np
from skimage.draw import line
from skimage.morphology import disk

from retinaq.workers.arrays import Array
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import present

CANDIDATE = 2.0  # the prominence from which a spot is looked at
LESION = 3.0  # and from which it is drawn
_LEVELS = np.float32(8)  # grey levels to a unit of contrast, since morphology is quickest on bytes


class Prominence(NamedTuple):
    """How far each pixel stands out from any line beside it, in units of the retina's grain."""

    dark: Array
    bright: Array


def search_area(mask: Array, anatomy: Anatomy) -> Array:
    """The field less its rim, the disc and the foveal reflex, all of which look like lesions."""
    side = len(mask)
    area = cv2.erode(mask, np.ones((9, 9), np.uint8)) > 0
    shunned = cv2.dilate(present(anatomy.disc(side)), disk(10))
    if fovea := anatomy.landmarks.fovea:
        cv2.circle(shunned, (round(fovea[0] * side), round(fovea[1] * side)), 7, (1,), -1)
    return np.asarray(area & (shunned == 0))


def prominence(contrast: Array, area: Array) -> Prominence:
    """Contrast less what an opening by a line leaves nearby: for dots at full size, and for blots at half size.

    Light reflects beside vessels, so a bright spot must also outshine the depth of any vessel near it.
    """
    dark, bright = (np.clip(sign * _LEVELS * contrast, 0, 255).astype(np.uint8) for sign in (-1, 1))
    vessels = _lines(dark, 15)
    reflex = 0.7 * cv2.dilate(vessels, disk(7))
    dots = dark - 2 * cv2.dilate(vessels, disk(4))
    flecks = bright - cv2.dilate(_lines(bright, 11), disk(1)) - reflex
    blots, plaques = _large_spots(dark) - 0.5 * _LEVELS, _large_spots(bright) - 1.5 * _LEVELS - reflex
    return Prominence(
        *(np.maximum(pair[0], pair[1]).clip(0) * area / _LEVELS for pair in ((dots, blots), (flecks, plaques)))
    )


def _large_spots(depth: Array) -> Array:
    half = cv2.pyrDown(depth)
    widened = cv2.dilate(half, disk(1))  # so that a long line fits in a vessel that bends or lies between two angles
    return cv2.resize(half - 1.3 * cv2.dilate(_lines(widened, 21), disk(1)), depth.shape[::-1])


def _lines(depth: Array, length: int) -> Array:
    """What is at least `length` long in some direction."""
    openings = (cv2.morphologyEx(depth, cv2.MORPH_OPEN, element) for element in _line_elements(length))
    return reduce(cv2.max, openings).astype(np.float32)


@cache
def _line_elements(length: int) -> Array:
    reach = length // 2
    elements = np.zeros((12, length, length), np.uint8)
    for element, angle in zip(elements, np.arange(12) * np.pi / 12, strict=True):
        element[line(reach, reach, reach + round(reach * np.sin(angle)), reach + round(reach * np.cos(angle)))] = 1
    return elements | elements[:, ::-1, ::-1]


def threshold_spots(depth: Array, prominent: Array) -> Array:
    """The pixels in and just around each candidate that are deep enough, for one sign of contrast."""
    near = cv2.dilate(prominent, disk(2))
    return np.asarray((near >= CANDIDATE) & (depth >= np.maximum(CANDIDATE, 0.45 * cv2.dilate(depth, disk(2)))))
