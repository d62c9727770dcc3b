"""Subtract a plane's median background, and leave contrast in units of the retina's own grain."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array

_REDUCTION = 4
_USUAL_GRAIN = 0.02


def median_background(plane: Array, width: int = 44) -> Array:
    """The median of an 8-bit plane over a square about `width` across. Being smooth, it is found at quarter size."""
    small = cv2.resize(plane, None, fx=1 / _REDUCTION, fy=1 / _REDUCTION, interpolation=cv2.INTER_AREA)
    median = cv2.medianBlur(small, width // _REDUCTION | 1).astype(np.float32)
    return cv2.resize(cv2.blur(median, (3, 3)), plane.shape[::-1])


def grain(contrast: Array, mask: Array) -> float:
    """The standard deviation that the median absolute value implies, which vessels and lesions hardly move."""
    sample = np.abs(contrast[::3, ::3][mask[::3, ::3] > 0])
    return 1.4826 * float(np.median(sample)) if sample.size else 0.0


def subtract_background(plane: Array, mask: Array) -> Array:
    """(I - B) / B for the median background B, divided by the grain; zero outside the mask.

    The grain is drawn toward that of a usual photograph, so that a blank picture is not blown up into lesions.
    """
    background = median_background(plane)
    relative = (plane - background) / (background + 10)
    return np.asarray(relative * (mask > 0) / np.float32((grain(relative, mask) + _USUAL_GRAIN) / 2))


def smooth_contrast(plane: Array, mask: Array) -> Array:
    """The same, blurred just enough that one noisy pixel is not taken for a microaneurysm."""
    return cv2.GaussianBlur(subtract_background(plane, mask), (0, 0), 0.6)
