"""Plain measures of a field's light and colour, for the cases that need no network."""

from typing import NamedTuple

import numpy as np

from retinaq.workers.arrays import Array


class Exposure(NamedTuple):
    dark: bool  # next to no light anywhere
    grey: bool  # no colour
    blank_red: bool  # an even red or brown glow, as behind a bleed or a dense cataract
    dim: bool = False  # half of the field or more is too dark to show a lesion


def measure_exposure(pixels: Array, mask: Array) -> Exposure:
    lit = pixels[::4, ::4][mask[::4, ::4] > 0].astype(np.float32)
    if not lit.size:
        return Exposure(dark=True, grey=True, blank_red=False)
    blue, green, red = lit.mean(axis=0)
    brightness = lit.max(axis=1)
    return Exposure(
        dark=bool(np.percentile(brightness, 98) < 16),
        grey=bool((brightness - lit.min(axis=1)).mean() < 1.5),
        blank_red=bool(red > 1.3 * max(green, blue) and lit.std(axis=0).max() < 3),
        dim=bool(np.median(brightness) < 25),
    )
