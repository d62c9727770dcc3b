"""Sort dark and bright regions into the four kinds of lesion, by size and by how sharply they stand out."""

import cv2
import numpy as np

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.methods.common.candidates import LESION, Prominence, threshold_spots

_LARGEST_MICROANEURYSM = 14  # pixels: about 125 µm across
_SMALLEST_COTTON_WOOL = 45
_SOFT = 0.55  # peak prominence over the square root of the area


def as_level(prominent: Array | float) -> Array:
    """A prominence as the 8-bit value of a layer. It rises through the layers' threshold at `LESION`."""
    return np.asarray(255.99 * np.asarray(prominent) / (prominent + LESION), np.uint8)


def as_prominence(level: Array) -> Array:
    return np.asarray(LESION * level.astype(np.float32) / (256 - level.astype(np.float32)))


def dark_lesions(regions: Array, prominent: Array) -> Arrays:
    labels, areas, peaks = _measure(regions, prominent)
    small = areas <= _LARGEST_MICROANEURYSM
    return {Layer.MICROANEURYSMS: as_level(peaks * small)[labels], Layer.HAEMORRHAGES: as_level(peaks * ~small)[labels]}


def bright_lesions(regions: Array, prominent: Array) -> Arrays:
    labels, areas, peaks = _measure(regions, prominent)
    soft = (areas >= _SMALLEST_COTTON_WOOL) & (peaks < _SOFT * np.sqrt(areas))
    return {Layer.HARD_EXUDATES: as_level(peaks * ~soft)[labels], Layer.SOFT_EXUDATES: as_level(peaks * soft)[labels]}


def lesion_layers(dark: Array, bright: Array, prominent: Prominence) -> Arrays:
    """From two masks. Each region takes the level of its most prominent pixel."""
    return dark_lesions(dark, prominent.dark) | bright_lesions(bright, prominent.bright)


def thresholded_lesions(contrast: Array, prominent: Prominence) -> Arrays:
    dark, bright = threshold_spots(-contrast, prominent.dark), threshold_spots(contrast, prominent.bright)
    return lesion_layers(dark, bright, prominent)


def _measure(regions: Array, prominent: Array) -> tuple[Array, Array, Array]:
    count, labels = cv2.connectedComponents(regions.astype(np.uint8))
    inside = labels > 0
    owners = labels[inside].astype(np.intp)
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, owners, prominent[inside])
    return labels, np.bincount(owners, minlength=count), peaks
