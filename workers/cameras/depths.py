"""How much darker a photograph is at given places than about them. Learning and removal measure it alike."""

from typing import NamedTuple

import cv2
import numpy as np

from retinaq.workers.arrays import Array

BLACK = 4  # added before a logarithm is taken, so that noise in the dark stays small
SHOWN = 0.4  # the share of their usual depth from which a pattern's marks are there
_DIRECTIONS = 6
JUDGES = 24  # a pattern's deepest marks, which are enough to judge it by
_turns = np.arange(2 * _DIRECTIONS) * np.pi / _DIRECTIONS
_circle = np.stack([np.cos(_turns), np.sin(_turns)], axis=1)
_CORE = np.vstack([[0, 0], 0.45 * _circle[::2]])
SAMPLES = np.vstack([_CORE, 2 * _circle])  # in radii


class Depths(NamedTuple):
    usual: Array  # against most of the surroundings
    round: Array  # against nearly all of them, so that it is about 0 on a vessel
    by_direction: Array  # on a last axis

    def of_spots(self, chosen: Array) -> "Depths":
        """From rows, one for each photograph."""
        return Depths(*(part[:, chosen] for part in self))


def smoothed(picture: Array) -> Array:
    return cv2.GaussianBlur(picture, (3, 3), 0)


def sample(smooth: Array, places: Array) -> Array:
    """A row of a `smoothed` picture's values for each place, which is an x, a y and a radius."""
    return sample_at(smooth, sample_points(places))


def sample_points(places: Array) -> tuple[Array, Array]:
    points = (places[:, None, :2] + places[:, None, 2:] * SAMPLES).astype(np.float32)
    return points[..., 0].copy(), points[..., 1].copy()


def sample_at(smooth: Array, points: tuple[Array, Array]) -> Array:
    return cv2.remap(smooth, *points, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def depths_of(darkening: Array) -> Depths:
    """From rows that `sample` gave. Opposite points are averaged, which cancels a slope in the light."""
    core = darkening[..., : len(_CORE)].mean(axis=-1, keepdims=True)
    around = darkening[..., len(_CORE) :]
    by_direction = core - (around[..., :_DIRECTIONS] + around[..., _DIRECTIONS:]) / 2
    ranked = np.sort(by_direction, axis=-1)
    return Depths(ranked[..., 2:4].mean(axis=-1), ranked[..., :2].mean(axis=-1), by_direction)


def share_shown(found: Array, usual: Array) -> Array:
    """How deep most of a pattern's marks are in a photograph, or in each of several, as a share of their `usual`.

    It is the lower median, so no one mark decides, however deep it is and however few they are.
    """
    judges = np.argsort(-usual)[:JUDGES]
    return np.asarray(np.quantile(found[..., judges] / usual[judges], 0.5, axis=-1, method="lower"))
