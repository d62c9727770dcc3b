"""Fuzzy C-means on grey levels: the plain segmentation that the Bayesian method is compared with."""

import numpy as np

from retinaq.workers.arrays import Array


def fuzzy_c_means(values: Array, clusters: int, steps: int = 40) -> Array:
    """The centres, in rising order, with a fuzziness of 2. A value belongs most to the nearest."""
    counts, edges = np.histogram(values, 256)
    levels = (edges[:-1] + edges[1:]) / 2
    centres = np.linspace(edges[0], edges[-1], clusters + 2)[1:-1]
    for _ in range(steps):
        closeness = 1 / ((levels - centres[:, None]) ** 2 + 1e-9)
        weights = (closeness / closeness.sum(axis=0)) ** 2 * counts
        centres = weights @ levels / weights.sum(axis=1)
    return np.sort(centres)
