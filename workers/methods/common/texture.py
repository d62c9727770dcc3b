"""Texture of 8-bit grey pictures. Functions of `windows` take a stack, and give a row for each."""

import numpy as np
from scipy.stats import entropy
from skimage.feature import graycomatrix, graycoprops, hog

from retinaq.workers.arrays import Array, ring

_ANGLES = np.arange(4) * np.pi / 4
_PROPERTIES = "contrast", "energy", "correlation", "homogeneity", "entropy"
_GREY_LEVELS = 16


def ternary_patterns(windows: Array, tolerance: int = 5) -> Array:
    """Histograms of the upper and then the lower local ternary pattern, ten bins each.

    A lesion has no way up, so a pattern with one run of set bits counts by its length (0-8), and all others as 9.
    """
    steps = ring(windows.astype(np.int16)) - windows[:, 1:-1, 1:-1]
    halves = []
    for bits in steps > tolerance, steps < -tolerance:
        uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
        codes = np.where(uniform, bits.sum(axis=0), 9)
        halves += [(codes == code).mean(axis=(1, 2)) for code in range(10)]
    return np.column_stack(halves)


def co_occurrence(windows: Array) -> Array:
    """GLCM contrast, energy, correlation, homogeneity and entropy, each at 0°, 45°, 90° and 135°."""
    coarse = windows // (256 // _GREY_LEVELS)
    matrices = np.concatenate(
        [graycomatrix(window, [1], _ANGLES, _GREY_LEVELS, symmetric=True) for window in coarse], 2
    )
    return np.hstack([graycoprops(matrices, name) for name in _PROPERTIES])


def oriented_gradients(windows: Array) -> Array:
    """HOG: six orientations in each of four cells."""
    cell = windows.shape[1] // 2, windows.shape[2] // 2
    return np.array([hog(window, 6, cell, (2, 2), block_norm="L2") for window in windows])


def grey_statistics(plane: Array, mask: Array) -> Array:
    """Entropy in bits, energy, covariance of each pixel with the next, and standard deviation, inside a mask."""
    shares = np.bincount(plane[mask > 0], minlength=256) / np.count_nonzero(mask)
    paired = (mask[:, :-1] > 0) & (mask[:, 1:] > 0)
    covariance = np.cov(plane[:, :-1][paired], plane[:, 1:][paired])
    return np.array([entropy(shares, base=2), shares @ shares, covariance[0, 1], np.sqrt(covariance[0, 0])])
