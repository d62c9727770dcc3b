"""Make one photograph look as if another camera, or the same one held otherwise, had taken it."""

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.workers.arrays import Array, resized
from retinaq.workers.enhancement.illumination import NEUTRAL


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def placement(random: Generator, source: Array, target: Array, zoom: float, degrees: float = 180) -> Array:
    """A 2x3 matrix that takes the point `source` to `target`, turning, stretching and perhaps mirroring about it."""
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-degrees, degrees), zoom)[:, :2]
    stretch = log_uniform(random, 0.94, 1.06)
    linear = turn @ np.diag([stretch * random.choice([-1, 1]), 1 / stretch])
    return np.column_stack([linear, target - linear @ source])


def warp(picture: Array, matrix: Array, side: int, fill: int = 0, how: int = cv2.INTER_LINEAR) -> Array:
    return cv2.warpAffine(picture, matrix, (side, side), flags=how, borderValue=(fill,) * 4)


def aperture(random: Generator, side: int) -> Array:
    """The mask of a camera's aperture: round, and often clipped above and below."""
    mask = cv2.circle(np.zeros((side, side), np.uint8), (side // 2, side // 2), side // 2, (255,), -1)
    if random.random() < 0.35:
        clipped = int(side * random.uniform(0.02, 0.13))
        mask[:clipped] = mask[side - clipped :] = 0
    return mask


def lit_part(pixels: Array) -> Array:
    """255 where a field is not black."""
    return cv2.threshold(pixels[..., 2], 6, 255, cv2.THRESH_BINARY)[1]


def smooth_noise(random: Generator, side: int, cells: int, channels: int = 1) -> Array:
    """A smooth random surface of about unit spread."""
    coarse = random.standard_normal((cells, cells, channels), np.float32)
    return cv2.resize(cv2.resize(coarse, (64, 64), interpolation=cv2.INTER_CUBIC), (side, side))


def recolour(random: Generator, pixels: Array) -> Array:
    """Another sensor: white balance, exposure, tone curve, saturation and a little veiling glare."""
    saturation = log_uniform(random, 0.6, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.15, 0.55, 0.3]) + random.normal(0, 0.03, (3, 3))
    gains = log_uniform(random, 0.6, 1.25) * np.exp(random.normal(0, 0.12, 3))
    gammas = log_uniform(random, 0.7, 1.4) * np.exp(random.normal(0, 0.06, 3))
    veil = random.uniform(0, 0.2) if random.random() < 0.25 else 0
    curve = (np.linspace(0, 1, 256)[:, None] ** gammas * gains) * (1 - veil) + veil * random.uniform(0.4, 0.7, 3)
    return cv2.LUT(cv2.transform(pixels, mixing), np.clip(255 * curve, 0, 255).astype(np.uint8)[None])


def raise_local_contrast(random: Generator, pixels: Array, mask: Array) -> Array:
    """Another firmware, which flattens broad shading, so that the fovea and the vessels stand out more."""
    side, inside = len(pixels), resized(mask, 128).astype(np.float32)[..., None] / 255
    small, sigma = resized(pixels, 128) * inside, random.uniform(1.5, 3.5)
    around = cv2.GaussianBlur(small, (0, 0), sigma) / (cv2.GaussianBlur(inside, (0, 0), sigma)[..., None] + 1e-3)
    flattened = random.uniform(0.5, 0.9) * (around - small.sum((0, 1)) / (inside.sum() + 1))
    return cv2.subtract(pixels, cv2.resize(flattened.astype(np.float32), (side, side)), dtype=cv2.CV_8U)


_NOISE = (16 * np.random.default_rng(0).standard_normal((1100, 1100, 3), np.float32)).astype(np.int16)


def add_noise(random: Generator, pixels: Array, sigma: float) -> Array:
    height, width = pixels.shape[:2]
    top, left = random.integers(_NOISE.shape[0] - height), random.integers(_NOISE.shape[1] - width)
    return cv2.addWeighted(pixels, 1, _NOISE[top : top + height, left : left + width], sigma / 16, 0, dtype=cv2.CV_8U)


def recompress(pixels: Array, quality: int) -> Array:
    return np.asarray(
        cv2.imdecode(cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_COLOR)
    )


def refocus(random: Generator, pixels: Array, noise: float = 3, lowest_quality: int = 55) -> Array:
    """Another lens and firmware: softer or sharpened, with sensor noise and compression."""
    chance = random.random()
    if chance < 0.15:
        pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, 1.1))
    elif chance < 0.65:
        amount = random.uniform(0.2, 1.4)
        pixels = cv2.addWeighted(
            pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.7, 1.6)), -amount, 0
        )
    if random.random() < 0.3:
        pixels = add_noise(random, pixels, random.uniform(0.2, 1) * noise)
    if random.random() < 0.35:
        pixels = recompress(pixels, int(random.integers(lowest_quality, 96)))
    return pixels


def vary_enhanced(random: Generator, picture: Array) -> Array:
    """Another camera, for a picture whose illumination is already evened."""
    mixing = np.diag(np.exp(random.normal(0, 0.1, 3))) * log_uniform(random, 0.75, 1.3)
    mixing += random.normal(0, 0.04, (3, 3))
    picture = cv2.transform(picture, np.column_stack([mixing, NEUTRAL * (1 - mixing.sum(axis=1))]))
    return refocus(random, picture, noise=8)


def add_smudges(random: Generator, pixels: Array) -> Array:
    """Soft grey shadows and pale reflections, as dirt on a lens makes. Unlike lesions they have no colour."""
    side = pixels.shape[0]
    pixels = pixels.copy()
    for _ in range(random.integers(1, 6)):
        radius = max(int(side * log_uniform(random, 0.006, 0.04)), 2)
        x, y = random.integers(0, side - 2 * radius, 2)
        spot = pixels[y : y + 2 * radius, x : x + 2 * radius]
        distance = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, 2 * radius)] * 2))[..., None]
        profile = np.clip((1 - distance) * random.uniform(1, 3), 0, 1)
        if random.random() < 0.5:
            spot[:] = spot * (1 - profile * random.uniform(0.04, 0.2))
        else:
            spot[:] = np.minimum(
                spot + profile * random.uniform(6, 45) * np.array([1.1, 1, random.uniform(0.6, 1)]), 255
            )
    return pixels
