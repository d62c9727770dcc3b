"""Support vector machines whose kernel is a Gaussian of the Mahalanobis distance."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from retinaq.workers.arrays import Array


def mahalanobis_kernel(first: Array, second: Array, whitening: Array) -> Array:
    """exp(-(a - b)ᵀ W Wᵀ (a - b)) for each row a of one table and b of the other. W Wᵀ is the scaled precision."""
    return np.asarray(np.exp(-cdist(first @ whitening, second @ whitening, "sqeuclidean")))


class KernelMachine(NamedTuple):
    """One or more machines over the same support vectors."""

    columns: Array  # the features that they read
    whitening: Array
    vectors: Array
    coefficients: Array  # a column for each machine
    intercepts: Array

    def margins(self, table: Array) -> Array:
        """A row for each row of features, and a column for each machine."""
        kernel = mahalanobis_kernel(table[:, self.columns], self.vectors, self.whitening)
        return np.asarray(kernel @ self.coefficients + self.intercepts)
