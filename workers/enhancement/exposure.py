"""Plain measures of a field's light and colour, for the cases that need no network."""

from typing import NamedTuple

import numpy as np

from retinaq.workers.arrays import Array


class Exposure(NamedTuple):
    dark: bool  # next to no light anywhere
    grey: bool  # no colour
    blank_red: bool  # an even red or brown glow, as behind a bleed or a dense cataract
    dim: bool = False  # half of the field or more is too dark to show a lesion
    murky: bool = False  # a fundus camera's round aperture, with dark colours in it
    burnt: bool = False  # that aperture, nearly white
    blue: bool = False  # that aperture, blue where a retina is red


def _is_round(mask: Array) -> bool:
    """Whether a field fills most of its square frame, and none of the corners."""
    steps = np.linspace(-1, 1, len(mask))
    return bool((mask > 0).mean() > 0.55 and not mask[np.hypot(steps, steps[:, None]) > 1.15].any())


def measure_exposure(pixels: Array, mask: Array) -> Exposure:
    lit = pixels[::4, ::4][mask[::4, ::4] > 0].astype(np.float32)
    if not lit.size:
        return Exposure(dark=True, grey=True, blank_red=False)
    blue, green, red = lit.mean(axis=0)
    brightness = lit.max(axis=1)
    usual, aperture = np.median(brightness), _is_round(mask[::4, ::4])
    grey = bool((brightness - lit.min(axis=1)).mean() < 1.5)
    return Exposure(
        dark=bool(np.percentile(brightness, 98) < 16),
        grey=grey,
        blank_red=bool(red > 1.3 * max(green, blue) and lit.std(axis=0).max() < 3),
        dim=bool(usual < 25),
        murky=bool(aperture and usual < 70 and not grey),
        burnt=bool(aperture and np.median(lit[:, 1]) > 245),
        blue=bool(aperture and blue > 1.3 * green > 1.5 * red),
    )


def blank_about(pixels: Array, point: tuple[float, float], radius: float) -> bool:
    """Whether most of a small square of a field, given in unit coordinates, is burnt out or black."""
    (left, top), (right, bottom) = np.rint(np.add.outer((-radius, radius), point).clip(0) * len(pixels)).astype(int)
    square = pixels[top : bottom + 1, left : right + 1]
    return bool(((square[..., 1] > 245) | (square.max(axis=2) < 6)).mean() > 0.5)
