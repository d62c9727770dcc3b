"""The adaptive active contour (AACM): two regions under a bias field, each pixel judged in its own neighbourhood.

Like the level sets, it takes one picture or a stack of windows.
"""

import numpy as np
from scipy.special import entr

from retinaq.workers.arrays import Array
from retinaq.workers.methods.lbacs_lstm.level_set import PLANE, blur, regularisers

_NARROW, _WIDE = 6.0, 12.0  # sigmas of a neighbourhood
_GREY_LEVELS = 6
_FUZZINESS = 2


def local_entropy(pictures: Array) -> Array:
    """Shannon entropy of the grey levels around each pixel, from 0 to 1."""
    low = pictures.min(axis=PLANE, keepdims=True)
    levels = ((pictures - low) / (np.ptp(pictures, axis=PLANE, keepdims=True) + 1e-3) * _GREY_LEVELS).astype(np.uint8)
    shares = (blur((levels == level).astype(np.float32), 2.0) for level in range(_GREY_LEVELS))
    return np.asarray(sum(entr(share) for share in shares) / np.float32(np.log(_GREY_LEVELS)))


def fit_regions(pictures: Array, phi: Array, steps: int, mu: float = 0.1, nu: float = 0.3) -> tuple[Array, Array]:
    """Move φ toward the likelier region at each pixel. Returns φ and the bias field b.

    Region i has the likelihood A_i N(I; b c_i, s²), with its area A_i as the prior and s² the local variance. The
    neighbourhood for b and s² narrows where the entropy is high. `mu` weighs the distance term and `nu` the length.
    """
    busy = local_entropy(pictures)

    def nearby(values: Array) -> Array:
        return np.asarray(busy * blur(values, _NARROW) + (1 - busy) * blur(values, _WIDE))

    def total(values: Array) -> Array:
        return np.asarray(values.sum(axis=PLANE, keepdims=True) + 1e-6)

    bias = np.ones_like(pictures)
    for _ in range(steps):
        inside = 0.5 - 0.5 * np.tanh(2 * phi)
        memberships = np.stack([inside, 1 - inside]) ** _FUZZINESS
        means = total(memberships * (bias * pictures)) / total(memberships * bias**2)
        weighed = memberships * means
        bias = nearby(pictures * weighed.sum(axis=0)) / (nearby((weighed * means).sum(axis=0)) + 1e-6)
        errors = (pictures - bias * means) ** 2
        variance = nearby((memberships * errors).sum(axis=0)) + 1e-2
        costs = errors / (2 * variance) - np.log(total(memberships))
        distance, length = regularisers(phi)
        phi = phi + mu * distance + (2 * np.tanh((costs[0] - costs[1]) / 2) + nu * length) / (1 + phi**2)
    return phi, bias
