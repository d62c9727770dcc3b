"""A Gaussian kernel that each block turns to its own orientation and scales by its own spread."""

import cv2
import numpy as np
from skimage.util import view_as_blocks

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.background import subtract_background

BLOCK = 32
_ORIENTATIONS = 4
_ALONG, _ACROSS = 0.8, 0.55  # the kernel's sigmas


def block_orientations(plane: Array) -> Array:
    """The direction in which each block's lines run, from its structure tensor: 0 is level, and π/2 upright."""
    dx, dy = cv2.Sobel(plane, cv2.CV_32F, 1, 0), cv2.Sobel(plane, cv2.CV_32F, 0, 1)
    sine, cosine = (view_as_blocks(term, (BLOCK, BLOCK)).sum(axis=(2, 3)) for term in (2 * dx * dy, dx**2 - dy**2))
    return np.asarray((np.arctan2(sine, cosine) / 2 + np.pi / 2) % np.pi)


def normalised_gaussian(plane: Array, mask: Array) -> Array:
    """An 8-bit plane's contrast, smoothed along each block's orientation and divided by the block's spread."""
    contrast = subtract_background(plane, mask)
    nearest = np.rint(block_orientations(plane) / np.pi * _ORIENTATIONS).astype(np.uint8) % _ORIENTATIONS
    chosen = nearest.repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)
    smooth = np.empty_like(contrast)
    for index in range(_ORIENTATIONS):
        np.copyto(smooth, cv2.filter2D(contrast, -1, _kernel(index * np.pi / _ORIENTATIONS)), where=chosen == index)
    blocks = view_as_blocks(np.abs(contrast[::2, ::2]), (BLOCK // 2, BLOCK // 2))
    # A block full of lesions has a wide spread too, so each block's counts for less than the picture's, which is 1.
    spread = 0.7 + 0.3 * np.clip(1.4826 * np.median(blocks, axis=(2, 3)), 0.7, 2)
    return np.asarray(smooth / cv2.resize(spread, plane.shape[::-1]))


def _kernel(angle: float) -> Array:
    y, x = np.mgrid[-2:3, -2:3]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    kernel = np.exp(-((along / _ALONG) ** 2 + (across / _ACROSS) ** 2) / 2)
    return np.asarray(kernel / kernel.sum())
