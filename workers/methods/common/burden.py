"""How much of each lesion a published method found, and where."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.methods.common.lesion_kinds import as_level, as_prominence
from retinaq.workers.segmentation.layers import LESIONS, THRESHOLD

_LEVELS = as_level(np.array([2.0, 3.0, 4.5]))


def lesion_areas(layers: Arrays) -> Array:
    """For each kind and at three prominences, the logarithms of the area and of the number of regions."""
    masks = (np.asarray(layers[kind] >= level).view(np.uint8) for kind in LESIONS for level in _LEVELS)
    return np.log1p([(cv2.countNonZero(mask), cv2.connectedComponents(mask)[0] - 1) for mask in masks]).ravel()


def depth_and_spread(layer: Array) -> Array:
    """The affected area's size, its greatest and mean depth, and its reach left, up, right and down from its centre.

    The first three are logarithms. Each reach is a root mean square, as a share of the frame.
    """
    rows, columns = np.nonzero(layer >= THRESHOLD)
    if not rows.size:
        return np.zeros(7)
    depths = as_prominence(layer[rows, columns])
    offsets = np.array([columns - columns.mean(), rows - rows.mean()]) / len(layer)
    reaches = np.sqrt((np.vstack([-offsets, offsets]).clip(0) ** 2).mean(axis=1))
    return np.concatenate([np.log1p([rows.size, depths.max(), depths.mean()]), reaches])
