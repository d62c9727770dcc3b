"""The places at which many photographs of one camera have a small, round, dark spot."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from retinaq.workers.arrays import Array, resized
from retinaq.workers.cameras.depths import SAMPLES, Depths, depths_of, sample_at, sample_points, smoothed
from retinaq.workers.cameras.planes import STEP
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE

RADII = np.array(
    [1.6, 2.4, 3.4, 4.8, 6.6, 9, 12.5]
)  # at half depth. What needs the last, as the fovea does, is no spot.
SEARCH_SIDE = 512
_APART = 9  # pixels of the search: peaks nearer than half of this are one
_WORTH_A_LOOK = 0.006
_WIDE, _AT_THE_FOVEA = 6, 25

type Point = tuple[float, float]


class Spots(NamedTuple):
    places: Array  # x, y and radius, in pixels at `FIELD_SIDE`
    depths: Depths  # a row for each photograph


def find_spots(planes: Sequence[Array], ranks: Sequence[int], most: int, foveae: Sequence[Point]) -> Spots:
    """For each of `ranks`, the `most` places that are deepest in the photograph of that rank, counted from 1."""
    smooth = np.stack([_for_search(plane) for plane in planes])
    found, taken = [], _near_the_edge(smooth)
    for rank in ranks:
        peaks = _peaks(ranked(smooth, rank).astype(np.float32) * STEP / 2, taken, most)
        places = _centred(planes, (peaks + 0.5) * FIELD_SIDE / SEARCH_SIDE - 0.5, rank)
        found.append(places)
        for x, y, radius in (places * SEARCH_SIDE / FIELD_SIDE).tolist():
            cv2.circle(taken, (round(x), round(y)), round(radius + 2), (1,), -1)
    places = np.vstack(found)
    places = places[~_are_foveae(places, foveae)]
    return Spots(places, depths_in(planes, places))


def depths_in(planes: Sequence[Array], places: Array) -> Depths:
    if not len(places):
        return depths_of(np.zeros((len(planes), 0, len(SAMPLES))))
    scale = len(planes[0]) / FIELD_SIDE
    scaled = places * scale + np.array([1, 1, 0]) * (scale - 1) / 2
    points = sample_points(scaled)
    return depths_of(np.stack([sample_at(smoothed(plane.astype(np.float32)), points) for plane in planes]) * STEP)


def _are_foveae(places: Array, foveae: Sequence[Point]) -> Array:
    """A camera with a fixation target puts every fovea at one place, and a young eye's is as small as a wide speck."""
    distances = np.linalg.norm(places[:, None, :2] - np.reshape(foveae, (-1, 2)), axis=-1)
    return np.asarray((places[:, 2] > _WIDE) & (4 * (distances < _AT_THE_FOVEA).sum(axis=1) > len(foveae)))


def _for_search(plane: Array) -> Array:
    """Smoothed, and so worth keeping in half steps."""
    small = smoothed(resized(plane.astype(np.float32), SEARCH_SIDE))
    return np.asarray(cv2.addWeighted(small, 1, small, 1, 0, dtype=cv2.CV_8S))


def ranked(planes: Array, rank: int) -> Array:
    """At each pixel of 8-bit planes, the highest value that `rank` of them reach. Halving is quicker than sorting."""
    reached = np.full(planes.shape[1:], -128, np.int8)
    for step in (-128, 64, 32, 16, 8, 4, 2, 1):  # the first wraps round to 0
        tried, count = reached + np.int8(step), np.zeros(reached.shape, np.uint8)
        for plane in planes:
            count += (plane >= tried).view(np.uint8)
        reached += (count >= rank).view(np.int8) * np.int8(step)
    return reached


def _near_the_edge(planes: Array) -> Array:
    """Outside the field every plane is 0, and at its edge a dim rim would pass for a row of spots."""
    quarter = len(planes) // 4
    blank = (ranked(planes, len(planes) - quarter) == 0) & (ranked(planes, quarter) == 0)
    outside = cv2.morphologyEx(blank.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outside[[0, -1]] = outside[:, [0, -1]] = 1
    return cv2.dilate(outside, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))


def _peaks(darkening: Array, taken: Array, most: int) -> Array:
    """The x and y of each, to a fraction of a pixel."""
    standing_out = cv2.GaussianBlur(darkening, (0, 0), 0.8) - cv2.GaussianBlur(darkening, (0, 0), 6)
    highest = standing_out == cv2.dilate(standing_out, np.ones((_APART, _APART), np.uint8))
    rows, columns = np.nonzero((highest & (standing_out > _WORTH_A_LOOK) & (taken == 0))[2:-2, 2:-2])
    order = np.argsort(-standing_out[rows + 2, columns + 2], kind="stable")[:most]
    rows, columns, steps = rows[order] + 2, columns[order] + 2, np.arange(-2, 3)
    near = standing_out[rows[:, None, None] + steps[:, None], columns[:, None, None] + steps]
    weights = (near - near[:, 2:3, 2:3] / 2).clip(0)
    offsets = np.stack([weights.sum(axis=1) @ steps, weights.sum(axis=2) @ steps], axis=1)
    return np.asarray(np.column_stack([columns, rows]) + offsets / weights.sum(axis=(1, 2))[:, None])


def _centred(planes: Sequence[Array], points: Array, rank: int) -> Array:
    """Each point with the smallest radius that takes in nearly all of its depth."""
    tried = np.column_stack([points.repeat(len(RADII), axis=0), np.tile(RADII, len(points))])
    by_radius = np.sort(depths_in(planes, tried).usual, axis=0)[-rank].reshape(-1, len(RADII))
    enough = by_radius >= 0.9 * by_radius.max(axis=1, keepdims=True)
    places = np.column_stack([points, RADII[enough.argmax(axis=1)]])
    return np.asarray(places[places[:, 2] < RADII[-1]])
