"""Banks of even Gabor filters."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array


def gabor_bank(plane: Array, wavelength: float, sigma: float, aspect: float = 1.0, orientations: int = 6) -> Array:
    """One response for each orientation, to exp(-(x² + aspect² y²) / 2 sigma²) cos(2π x / wavelength).

    The first answers to upright lines. Each kernel's absolute values sum to 1.
    """
    side = 2 * round(2.5 * sigma) + 1
    angles = np.arange(orientations) * np.pi / orientations
    kernels = [cv2.getGaborKernel((side, side), sigma, angle, wavelength, aspect, 0) for angle in angles]
    return np.stack([cv2.filter2D(plane, cv2.CV_32F, kernel / np.abs(kernel).sum()) for kernel in kernels])


def deepen_lines(plane: Array) -> Array:
    """Darken an 8-bit plane where one orientation answers more darkly than the rest, as it does along a vessel."""
    responses = gabor_bank(plane, wavelength=8, sigma=2, aspect=0.6)
    return cv2.add(plane, responses.min(axis=0) - responses.mean(axis=0), dtype=cv2.CV_8U)


def blob_response(contrast: Array, frequency: float, sigma: float) -> Array:
    """The weakest response where all orientations agree in sign, and else zero. Spots pass, and lines fade."""
    responses = gabor_bank(contrast, 1 / frequency, sigma, orientations=4)
    return np.asarray(np.maximum(responses.min(axis=0), 0) + np.minimum(responses.max(axis=0), 0))
