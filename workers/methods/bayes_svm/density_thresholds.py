"""Thresholds and pixel classes from Chan-Vese and from kernel density estimates."""

from enum import IntEnum

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from skimage.measure import block_reduce
from skimage.segmentation import chan_vese

from retinaq.workers.arrays import Array

_REACH, _BINS = 16.0, 321
_GRID = np.linspace(-_REACH, _REACH, _BINS)
_REDUCTION = 4


class Shade(IntEnum):
    BACKGROUND = 0
    DARK = 1
    BRIGHT = 2


def foreground(contrast: Array) -> tuple[Array, float]:
    """Chan-Vese's foreground of the contrast's magnitude, and the lower threshold: half-way between the two means."""
    coarse = block_reduce(np.abs(contrast[::2, ::2]), _REDUCTION // 2, np.mean).clip(max=6)
    inside = chan_vese(coarse, mu=0.01, max_num_iter=8, dt=2, init_level_set=np.tanh(coarse - 1.5))
    lower = float(coarse[inside].mean() + coarse[~inside].mean()) / 2 if 0 < inside.mean() < 1 else 1.5
    return cv2.resize(inside.astype(np.uint8), contrast.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0, lower


def class_densities(values: Array, shades: Array, bandwidth: float = 0.25) -> tuple[Array, Array]:
    """P(value | shade) on a fixed grid, by a binned Gaussian kernel estimate, and P(shade)."""
    counts = np.bincount(shades.astype(int) * _BINS + _bins(values), minlength=len(Shade) * _BINS).reshape(-1, _BINS)
    sizes = counts.sum(axis=1) + 1
    return gaussian_filter1d(counts / sizes[:, None], bandwidth / (_GRID[1] - _GRID[0])), sizes / sizes.sum()


def density_thresholds(contrast: Array, area: Array) -> tuple[float, float]:
    """T1 and T2: the depth and the height, past the lower threshold, from which background is no longer likeliest."""
    inside, lower = foreground(contrast)
    shades = inside * np.where(contrast < 0, Shade.DARK, Shade.BRIGHT)
    densities, priors = class_densities(contrast[area], shades[area])
    joint = densities * priors[:, None]

    def crossing(shade: Shade, magnitudes: Array) -> float:
        return float(magnitudes[(joint[shade] >= joint[Shade.BACKGROUND]) & (magnitudes >= lower)].min(initial=_REACH))

    return crossing(Shade.DARK, -_GRID), crossing(Shade.BRIGHT, _GRID)


def best_scoring(response: Array, shades: Array, area: Array) -> Array:
    """At each pixel the class m that gives FS = max P(GD | C_m) / (|GD| P(C_m)), for the filter's response GD."""
    densities, priors = class_densities(response[area], shades[area], bandwidth=0.1)
    scores = densities / (priors[:, None] * np.maximum(np.abs(_GRID), 1e-3))
    return np.asarray(scores.argmax(axis=0).astype(np.uint8)[_bins(response)])


def _bins(values: Array) -> Array:
    return np.asarray(((values + _REACH) * ((_BINS - 1) / (2 * _REACH)) + 0.5).clip(0, _BINS - 1).astype(np.intp))
