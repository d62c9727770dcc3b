"""Gaussian denoising followed by edge sharpening."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array


def smooth_and_sharpen(plane: Array, noise: float = 0.7, edge: float = 2.0, amount: float = 0.4) -> Array:
    """S + amount (S - G * S), where S is the 8-bit plane blurred by `noise` and G is a Gaussian of sigma `edge`."""
    smooth = cv2.GaussianBlur(plane.astype(np.float32), (0, 0), noise)
    return cv2.addWeighted(smooth, 1 + amount, cv2.GaussianBlur(smooth, (0, 0), edge), -amount, 0, dtype=cv2.CV_8U)
