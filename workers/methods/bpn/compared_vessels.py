"""The three ways of finding vessels that the paper compares its top-hat filtering with."""

import cv2
import numpy as np
from skimage.feature import graycomatrix

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.background import median_background
from retinaq.workers.segmentation.vessels import binarise, without_specks


def kirsch_vessels(plane: Array, mask: Array) -> Array:
    """The strongest of the eight Kirsch compass templates."""
    ring = [0, 0, 0, 1, 2, 2, 2, 1], [0, 1, 2, 2, 2, 1, 0, 0]
    templates = np.zeros((8, 3, 3), np.float32)
    for turn, template in enumerate(templates):
        template[ring] = np.roll([5, 5, 5, -3, -3, -3, -3, -3], turn)
    return binarise(np.max([cv2.filter2D(plane, cv2.CV_32F, template) for template in templates], axis=0), mask)


def median_vessels(plane: Array, mask: Array) -> Array:
    """What is darker than the median of its surroundings."""
    return binarise(_below_median(plane), mask)


def local_entropy_vessels(plane: Array, mask: Array) -> Array:
    """Cut the same depth where the co-occurrences inside the two classes have the most entropy between them."""
    depth = cv2.bitwise_and(_below_median(plane), mask)
    pairs = graycomatrix(depth, [1], [0, np.pi / 2], normed=True)[1:, 1:].sum(axis=(2, 3))

    def entropy(quadrant: Array) -> float:
        shares = quadrant[quadrant > 0] / quadrant.sum()
        return float(-shares @ np.log(shares))

    cut = max(range(1, 255), key=lambda level: entropy(pairs[:level, :level]) + entropy(pairs[level:, level:]))
    return without_specks(depth > cut)


def _below_median(plane: Array) -> Array:
    return cv2.subtract(median_background(plane, 20), plane, dtype=cv2.CV_8U)
