"""Histograms of the blocks that a rectangular window cuts as it slides in from either side."""

import numpy as np

from retinaq.workers.arrays import Array


def sweep(plane: Array, window: tuple[int, int], edges: Array) -> Array:
    """From the left boundary, count each block's lowest and highest value, which bound its intensity range."""
    rows, columns = (np.arange(0, side, step) for side, step in zip(plane.shape, window, strict=True))
    bounds = [bound.reduceat(bound.reduceat(plane, columns, axis=1), rows) for bound in (np.minimum, np.maximum)]
    return np.bincount(np.digitize(np.ravel(bounds), edges), minlength=len(edges) + 1)


def window_histogram(plane: Array, window: tuple[int, int], edges: Array) -> Array:
    """The sum of a sweep from the left and one from the right. They stop where they meet, so no pixel counts twice."""
    middle = plane.shape[1] // 2
    return np.asarray(sweep(plane[:, :middle], window, edges) + sweep(plane[:, middle:][:, ::-1], window, edges))
