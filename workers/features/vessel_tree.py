"""Ends, branches and widths of a vessel tree, in pixels. Points are rows of (x, y)."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree
from skimage.morphology import disk, skeletonize

from retinaq.workers.arrays import Array, ring

_BEFORE = 3
_SPACING = 0.25
_OFFSETS = np.arange(-10 + _SPACING / 2, 10, _SPACING)  # along a profile


class VesselTree(NamedTuple):
    ends: int
    branches: int
    main_thickness: float
    branch_thickness: float
    mean_thickness: float
    thickness_deviation: float
    vein_diameter: float


def centre_lines(vessels: Array) -> Array:
    """Close the holes that noise leaves in a mask, and thin it."""
    return np.asarray(skeletonize(cv2.morphologyEx(vessels, cv2.MORPH_CLOSE, disk(1)) > 0))


def crossing_numbers(skeleton: Array) -> Array:
    """Steps from background to skeleton on the way round each skeleton pixel: 1 at an end, 3 or more at a branch."""
    around = ring(np.pad(skeleton, 1))
    return np.asarray((around & ~np.roll(around, 1, axis=0)).sum(axis=0, dtype=np.uint8) * skeleton)


def thickness(vessels: Array, skeleton: Array, points: Array) -> Array:
    """The unbroken run of a mask across the skeleton at each point; 0 where it goes on along another vessel."""
    left, right = np.split(_profiles(vessels, skeleton, points) >= 127.5, 2, axis=1)
    runs = np.stack([left[:, ::-1], right]).cumprod(axis=2)
    return np.asarray(runs.sum(axis=(0, 2)) * _SPACING * ~runs[..., -1].any(axis=0))


def profile_diameter(plane: Array, skeleton: Array, points: Array) -> Array:
    """d = (p_G Σ a_i - p_R V_max) / (V_min - V_max), from the grey levels a_i across a dark vessel at each point."""
    profiles = _profiles(plane, skeleton, points)
    vein = profiles[:, np.abs(_OFFSETS) < 2].min(axis=1)
    background = profiles[:, np.abs(_OFFSETS) > 7].mean(axis=1)
    width = _SPACING * len(_OFFSETS)
    diameters = (_SPACING * profiles.sum(axis=1) - width * background) / np.minimum(vein - background, -1)
    return np.asarray(diameters.clip(0, width))


def measure_tree(vessels: Array, plane: Array) -> VesselTree:
    """From a mask that is 255 on vessels, and the grey picture. What a tree lacks measures 0."""
    skeleton = centre_lines(vessels)
    crossings = crossing_numbers(skeleton)
    ends, branches = crossings == 1, crossings >= 3
    thin = thickness(vessels, skeleton, _before(ends, skeleton))
    arms = _before(branches, skeleton)
    main = np.zeros(np.count_nonzero(branches))  # the main vessel is the thickest of a branch point's arms
    np.maximum.at(main, KDTree(_points(branches)).query(arms)[1], thickness(vessels, skeleton, arms))
    along = _points(crossings == 2)[::8]
    veins = along[np.argsort(-thickness(vessels, skeleton, along), kind="stable")[: -(-len(along) // 5)]]
    main, thin = main[main > 0], thin[thin > 0]
    both = np.concatenate([main, thin])
    return VesselTree(
        ends=int(ends.sum()),
        branches=int(branches.sum()),
        main_thickness=_mean(main),
        branch_thickness=_mean(thin),
        mean_thickness=_mean(both),
        thickness_deviation=_mean((both - _mean(both)) ** 2) ** 0.5,
        vein_diameter=_mean(profile_diameter(plane, skeleton, veins)),
    )


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else 0.0


def _points(mask: Array) -> Array:
    return np.argwhere(mask)[:, ::-1]


def _before(nodes: Array, skeleton: Array) -> Array:
    """The points three steps along the skeleton from some nodes."""
    reached = nodes
    for _ in range(_BEFORE):
        nearer, reached = reached, (cv2.dilate(reached.view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & skeleton
    return _points(reached & ~nearer)


def _profiles(plane: Array, skeleton: Array, points: Array) -> Array:
    """A row of samples for each point, at right angles to the main axis of the skeleton around it."""
    dy, dx = np.mgrid[-2:3, -2:3].reshape(2, -1)
    x, y = points[:, :1], points[:, 1:]
    near = np.pad(skeleton, 2)[y + 2 + dy, x + 2 + dx]
    angles = (np.arctan2(near @ (2 * dx * dy), near @ (dx**2 - dy**2)) / 2)[:, None]
    places = [y + _OFFSETS * np.cos(angles), x - _OFFSETS * np.sin(angles)]
    return np.asarray(map_coordinates(plane, places, np.float32, order=1, mode="nearest"))
