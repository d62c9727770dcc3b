"""Spoil a good photograph in the ways that a camp does."""

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.workers.arrays import Array, resized
from retinaq.workers.segmentation.survey import Flaw
from retinaq.workers.training.augmentation import add_noise, lit_part, smooth_noise

UNREADABLE = 0.5  # the strength from which a flaw hides lesions


def spoil(random: Generator, pixels: Array, flaw: Flaw, strength: float) -> Array:
    """A square field with a flaw, of a strength from 0 (hardly there) to 1 (nothing left to see)."""
    side = len(pixels)
    middle = pixels[side // 4 : -side // 4 : 4, side // 4 : -side // 4 : 4].mean(axis=(0, 1)) + 1

    def level(faint: float, unreadable: float, total: float) -> float:
        return float(np.interp(strength, (0, UNREADABLE, 1), (faint, unreadable, total)))

    match flaw:
        case Flaw.BLUR:
            sigma = level(0.001, 0.0055, 0.022) * side
            reduced = side // max(int(sigma / 2), 1)

            def blur(picture: Array) -> Array:
                return resized(cv2.GaussianBlur(resized(picture, reduced), (0, 0), sigma * reduced / side), side)

            blurred = blur(pixels)
            if random.random() < 0.7:  # the aperture stays sharp when the retina is not
                blurred = cv2.copyTo(
                    cv2.divide(blurred, cv2.merge([blur(lit_part(pixels))] * 3), scale=255), lit_part(pixels)
                )
            return add_noise(random, blurred, random.choice([0, 1.0]))
        case Flaw.DARK:
            dim = cv2.convertScaleAbs(pixels, alpha=min(level(70, 19, 2) / middle.max(), 1))
            return add_noise(random, dim, random.choice([0, 0.7]))
        case Flaw.OVEREXPOSED:
            return cv2.convertScaleAbs(pixels, alpha=max(level(130, 245, 600) / middle[1], 1))
        case Flaw.HAZE:
            veil = level(0.2, 0.76, 0.99)
            colour = middle if random.random() < 0.35 else random.uniform(110, 240) * random.uniform((0.6, 0.8, 1), 1)
            glow = np.full_like(pixels, colour.astype(np.uint8))
            if random.random() < 0.7:
                glow = cv2.copyTo(glow, lit_part(pixels))
            return cv2.addWeighted(
                cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.3, 1.5) * side / 512), 1 - veil, glow, veil, 0
            )
        case Flaw.COVERED:
            return _cover(random, pixels, level(0.1, 0.42, 0.8))


def _cover(random: Generator, pixels: Array, share: float) -> Array:
    """An eyelid, a shadow or a flare over a share of the field's diameter."""
    side = len(pixels)
    angle = random.uniform(0, 2 * np.pi) if random.random() < 0.6 else random.integers(4) * np.pi / 2
    steps = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    depth = np.float32(np.cos(angle)) * steps + np.float32(np.sin(angle)) * steps[:, None] + 0.5
    depth += smooth_noise(random, side, 4) * float(random.choice([0, 0.03]))
    cover = np.clip((share - depth) / float(random.choice([0.004, 0.04, 0.12])) + 0.5, 0, 1).astype(np.float32)
    if random.random() < 0.6:
        lid = np.full_like(pixels, random.choice([0, 0, 6, 14]))
    else:
        lid = np.full_like(pixels, (random.uniform(40, 255) * random.uniform((0.4, 0.6, 1), 1)).astype(np.uint8))
        lid = cv2.copyTo(lid, lit_part(pixels))
    return cv2.blendLinear(lid, pixels, cover, 1 - cover)
