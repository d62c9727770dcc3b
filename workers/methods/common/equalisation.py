"""Histogram equalisation, over the whole field or adaptive and contrast-limited (CLAHE)."""

import cv2
import numpy as np
from skimage.exposure import equalize_hist

from retinaq.workers.arrays import Array


def equalise(plane: Array, mask: Array) -> Array:
    """Spread the grey levels of an 8-bit plane evenly, counting only those inside the mask."""
    return np.asarray(255 * equalize_hist(plane, mask=mask > 0), np.uint8)


def clahe(plane: Array, limit: float = 2.0) -> Array:
    return cv2.createCLAHE(limit, (8, 8)).apply(plane)


def clahe_colour(pixels: Array) -> Array:
    """CLAHE on luminosity, which keeps each pixel's hue and saturation, and then on each colour."""
    hue, saturation, value = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV_FULL))
    evened = cv2.cvtColor(cv2.merge([hue, saturation, clahe(value, 1.0)]), cv2.COLOR_HSV2BGR_FULL)
    return cv2.merge([clahe(channel, 1.0) for channel in cv2.split(evened)])
