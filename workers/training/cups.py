"""Give a disc a smaller cup. The eyes with drawn cups mostly have glaucoma, and would teach that every cup is large."""

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.workers.arrays import Array


def _circle(mask: Array) -> tuple[Array, float]:
    """The centre and radius of a circle like the mask."""
    moments = cv2.moments(mask, binaryImage=True)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"], float(np.sqrt(moments["m00"] / np.pi))


def shrink_cup(random: Generator, pixels: Array, disc: Array, cup: Array) -> tuple[Array, Array]:
    """The picture and the cup's mask, with the rim stretched inwards. Nothing outside the disc moves."""
    centre, radius = _circle(cup)
    x, y = np.meshgrid(*map(np.arange, disc.shape[::-1]))
    offsets = np.dstack([x, y]) - centre
    near = np.hypot(offsets[..., 0], offsets[..., 1])
    to_edge = cv2.distanceTransform(cv2.threshold(disc, 127, 1, cv2.THRESH_BINARY)[1], cv2.DIST_L2, cv2.DIST_MASK_5)
    outwards = near / (near + to_edge + 1e-6)  # 0 at the cup's centre, and 1 from the disc's edge on
    ratio = min(radius / _circle(disc)[1], 0.9)
    smaller = ratio * random.uniform(0.4, 0.9)
    stretch = np.interp(outwards, (0, smaller, 1), (0, ratio, 1)) / np.maximum(outwards, 1e-6)
    sources = (centre + offsets * stretch[..., None]).astype(np.float32)
    moved = [cv2.remap(each, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR) for each in (pixels, cup)]
    return moved[0], moved[1]
