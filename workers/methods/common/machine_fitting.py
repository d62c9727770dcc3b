"""Fit the support vector machines."""

import numpy as np
from sklearn.covariance import ShrunkCovariance
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.kernel_machine import KernelMachine, mahalanobis_kernel


def whitening(table: Array, shrinkage: float, width: float) -> Array:
    """W for the Mahalanobis kernel. Correlations are shrunk toward none; at a shrinkage of 1 the kernel is the RBF."""
    correlation = ShrunkCovariance(shrinkage=shrinkage).fit(scale(table.astype(float))).covariance_
    variances, axes = np.linalg.eigh(correlation)
    spreads = np.where(table.std(axis=0) > 1e-6, table.std(axis=0), np.inf)
    return np.asarray(axes / np.sqrt(variances * width * table.shape[1]) / spreads[:, None])


def fit_machine(
    models: list[SVC] | list[SVR], table: Array, columns: Array, targets: Array, metric: Array
) -> KernelMachine:
    vectors = table[:, columns]
    kernel = mahalanobis_kernel(vectors, vectors, metric)
    coefficients = np.zeros(targets.shape)
    for index, model in enumerate(models):
        model.fit(kernel, targets[:, index])
        coefficients[model.support_, index] = model.dual_coef_[0]
    used = coefficients.any(axis=1)
    intercepts = np.array([model.intercept_[0] for model in models])
    return KernelMachine(columns, metric, vectors[used], coefficients[used], intercepts)
