"""Vessels from an enhanced 8-bit plane, by top-hat filtering. For research: the default method does not use it."""

import cv2
import numpy as np
from skimage.filters import threshold_otsu
from skimage.morphology import disk, remove_small_objects

from retinaq.workers.arrays import Array

_LARGEST_SPECK = 60


def hat_depth(plane: Array) -> Array:
    """Bottom-hat less top-hat: how much darker each pixel becomes in I + top-hat - bottom-hat."""
    bottom, top = (cv2.morphologyEx(plane, hat, disk(6)) for hat in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT))
    return cv2.subtract(bottom, top)


def top_hat_vessels(plane: Array, mask: Array) -> Array:
    return binarise(hat_depth(plane), mask)


def binarise(response: Array, mask: Array) -> Array:
    return without_specks((response > threshold_otsu(response[mask > 0])) & (mask > 0))


def without_specks(vessels: Array) -> Array:
    return np.asarray(remove_small_objects(vessels, max_size=_LARGEST_SPECK, connectivity=2) * np.uint8(255))
