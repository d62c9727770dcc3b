"""The picture that the published methods work on. Their lengths in pixels are lengths at its side."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array, resized
from retinaq.workers.enhancement.field_of_view import Field

SIDE = 512
_COARSE = 64


def working_picture(field: Field) -> tuple[Array, Array]:
    """The field and its mask. The retina's colour is carried on past the rim, so that no filter finds an edge there."""
    pixels, mask = resized(field.pixels, SIDE), field.mask(SIDE)
    inside = (resized(mask, _COARSE) == 255).astype(np.float32)
    weighed = np.dstack([resized(pixels, _COARSE) * inside[..., None], inside])
    spread = cv2.GaussianBlur(weighed, (0, 0), 1) + 1e-3 * cv2.blur(weighed, (_COARSE - 1, _COARSE - 1))
    surround = cv2.convertScaleAbs(spread[..., :3] / (spread[..., 3:] + 1e-9))
    return cv2.copyTo(pixels, mask, cv2.resize(surround, (SIDE, SIDE))), mask


def green(pixels: Array) -> Array:
    """The channel in which blood and exudates stand out most."""
    return cv2.extractChannel(pixels, 1)
