import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from retinaq.workers.methods.common.kernel_machine import mahalanobis_kernel
from retinaq.workers.methods.common.machine_fitting import whitening


def correlated(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(80, 5)) @ random.normal(size=(5, 5)) * [1, 10, 0.1, 1, 100]


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_matrix_is_positive_semi_definite(seed):
    table = np.column_stack([correlated(seed), np.ones(80)]).repeat(2, axis=0)
    kernel = mahalanobis_kernel(table, table, whitening(table, 0.5, 4))
    assert kernel == pytest.approx(kernel.T)
    assert np.linalg.eigvalsh(kernel).min() > -1e-10


def test_the_kernel_is_a_gaussian_of_the_mahalanobis_distance():
    table = correlated(0)
    distance = mahalanobis(table[0], table[1], np.linalg.inv(np.cov(table.T, bias=True)))
    kernel = mahalanobis_kernel(table[:1], table[1:2], whitening(table, shrinkage=0, width=2))
    assert kernel.item() == pytest.approx(np.exp(-(distance**2) / (2 * 5)))
