"""Distance-regularised level sets with a boundary indicator scaled to the picture (LSMIBIF).

Every function takes one float picture or a stack of equal windows, and works on the last two axes.
A level set φ is negative inside its contour.
"""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from retinaq.workers.arrays import Array

PLANE = (-2, -1)
_EPSILON = 1.5
_STEP = 2.0


def blur(pictures: Array, sigma: float) -> Array:
    """A Gaussian filter as two matrix products, which suits many small windows."""
    height, width = pictures.shape[-2:]
    return np.asarray(_blur_matrix(height, sigma) @ pictures @ _blur_matrix(width, sigma).T)


@cache
def _blur_matrix(side: int, sigma: float) -> Array:
    return np.asarray(gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, axis=0))


@cache
def _difference_matrix(side: int) -> Array:
    return np.asarray(np.gradient(np.eye(side, dtype=np.float32), axis=0))


def _down(pictures: Array) -> Array:
    return np.asarray(_difference_matrix(pictures.shape[-2]) @ pictures)


def _across(pictures: Array) -> Array:
    return np.asarray(pictures @ _difference_matrix(pictures.shape[-1]).T)


def _laplacian(phi: Array) -> Array:
    padded = np.pad(phi, [(0, 0)] * (phi.ndim - 2) + [(1, 1)] * 2, mode="edge")
    sides = padded[..., 2:, 1:-1] + padded[..., :-2, 1:-1] + padded[..., 1:-1, 2:] + padded[..., 1:-1, :-2]
    return np.asarray(sides - 4 * phi)


def binary_step(inside: Array) -> Array:
    return np.where(inside, -_STEP, _STEP).astype(np.float32)


def dirac(phi: Array) -> Array:
    """(1 + cos(π φ / ε)) / 2ε within ε = 1.5 of the contour, and zero beyond."""
    return np.asarray((1 + np.cos(np.pi / _EPSILON * phi.clip(-_EPSILON, _EPSILON))) / (2 * _EPSILON))


def regularisers(phi: Array, weight: Array | float = 1.0) -> tuple[Array, Array]:
    """The distance term div(d_p(|∇φ|) ∇φ) of the double-well potential, and the length term div(weight ∇φ / |∇φ|)."""
    dy, dx = _down(phi), _across(phi)
    slope = np.sqrt(dx**2 + dy**2) + 1e-6
    rate = np.where(slope < 1, np.sin(2 * np.pi * slope) / (2 * np.pi), slope - 1) / slope - 1
    normal = weight / slope
    return _down(rate * dy) + _across(rate * dx) + _laplacian(phi), _down(normal * dy) + _across(normal * dx)


def boundary_indicator(pictures: Array, sigma: float = 0.8, rho: float | None = None) -> Array:
    """g = 1 / (1 + (|∇I| / rho)²) of the smoothed picture.

    By default rho grows with the picture's standard deviation, so that a faint edge stops the contour as well as a
    strong one. The plain level set has rho = 1.
    """
    smooth = blur(pictures, sigma)
    scale = 0.15 * smooth.std(axis=PLANE, keepdims=True) + 1e-6 if rho is None else rho
    return np.asarray(1 / (1 + (_down(smooth) ** 2 + _across(smooth) ** 2) / scale**2))


def evolve(phi: Array, indicator: Array, steps: int, mu: float = 0.2, lam: float = 4.0, alpha: float = 1.0) -> Array:
    """dφ/dt = mu div(d_p ∇φ) + lam δ(φ) div(g ∇φ / |∇φ|) + alpha g δ(φ). A positive alpha shrinks the contour."""
    for _ in range(steps):
        distance, length = regularisers(phi, indicator)
        phi = phi + mu * distance + dirac(phi) * (lam * length + alpha * indicator)
    return phi
