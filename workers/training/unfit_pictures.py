"""Make, from good square fields, pictures that show a retina and still must not clear an eye."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.workers.arrays import Array, resized
from retinaq.workers.training.augmentation import aperture, lit_part, log_uniform, smooth_noise


def blot(random: Generator, pixels: Array, centre: Array, radius: float, opacity: float) -> Array:
    """A flare, a small pupil's shadow or an opacity over one place. `radius` is a share of the field."""
    side = len(pixels)
    steps = np.arange(side, dtype=np.float32)
    stretch = log_uniform(random, 0.75, 1.33)
    distance = np.hypot((steps - centre[0]) * stretch, (steps[:, None] - centre[1]) / stretch) / (radius * side)
    distance += smooth_noise(random, side, 8) * random.uniform(0, 0.12)
    cover = (opacity * np.clip((1 - distance) / log_uniform(random, 0.1, 1.2) + 0.7, 0, 1)).astype(np.float32)
    kind = random.random()
    if kind < 0.45:
        colour = random.uniform(200, 290) * random.uniform((0.65, 0.9, 0.9), 1)
    elif kind < 0.85:
        colour = random.uniform(0, 14) * random.uniform((0.3, 0.5, 1), 1)
    else:
        colour = random.uniform(40, 200) * random.uniform((0.5, 0.6, 1), 1)
    patch = cv2.copyTo(np.full_like(pixels, colour.clip(0, 255).astype(np.uint8)), lit_part(pixels))
    return cv2.blendLinear(patch, pixels, cover, 1 - cover)


def wide_field(random: Generator, pixels: Array) -> Array:
    """As a wide-angle camera shows a retina: the middle small and the periphery stretched, often in false colours."""
    side = len(pixels)
    false_colours = random.random() < 0.5
    squeeze = random.uniform(1.1 if false_colours else 1.9, 3.6)
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    across, down = np.meshgrid(steps - random.normal(0, 0.06), steps - random.normal(0, 0.06))
    radius = np.hypot(across, down) + 1e-6
    reach = random.uniform(0.38, 0.45) * side * np.tanh(squeeze * radius) / radius
    columns, rows = ((side / 2 + reach * axis).astype(np.float32) for axis in (across, down))
    wide = cv2.remap(pixels, columns, rows, cv2.INTER_LINEAR)
    if false_colours:  # a red and a green laser, and no blue
        levels = random.uniform(50, 130) * random.uniform((0, 0.75, 0.7), (0.2, 1.1, 1.2))
        wide = cv2.transform(wide, np.diag(levels / (wide.mean(axis=(0, 1)) + 1)))
    if random.random() < (0.6 if false_colours else 0.2):
        margin = int(side * random.uniform(0, 0.17))
        return wide[margin : side - margin]
    return cv2.copyTo(wide, aperture(random, side))


def montage(random: Generator, draw: Callable[[], Array], side: int) -> Array:
    """Several photographs in one picture, as a camera's report or a slide has them."""
    rows, columns = ((1, 2), (1, 2), (2, 1), (2, 2), (2, 2), (2, 3), (1, 3), (3, 3))[random.integers(8)]
    cell = side // max(rows, columns)
    gap, clipped = int(cell * random.choice([0, 0, 0.02, 0.1])), int(cell * random.choice([0, 0.08]))
    paper = (int(random.choice([0, 0, 0, 60, 255])),) * 3

    def framed() -> Array:
        field = resized(draw(), cell)[clipped : cell - clipped]
        return cv2.copyMakeBorder(field, gap, gap, gap, gap, cv2.BORDER_CONSTANT, value=paper)

    return np.vstack([np.hstack([framed() for _ in range(columns)]) for _ in range(rows)])
