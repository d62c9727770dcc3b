"""Divide a camera's marks out of a photograph. Nothing is painted over, so what lies under a mark stays."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.cameras.depths import BLACK, JUDGES, SHOWN, Depths, depths_of, sample, share_shown, smoothed
from retinaq.workers.cameras.marks import Pattern, Window, places_in
from retinaq.workers.enhancement.field_of_view import Field

_DEEPEST = 1.4  # of a mark's usual depth: the pupil's size changes it by less
_BROAD = 16  # pixels from the middle of a shade to its edge
_NOISE, _WHOLE = 0.25, 0.8  # from the one share of its depth to the other, a mark is divided out more and more


def remove_dust(field: Field, patterns: Sequence[Pattern]) -> tuple[Field, tuple[int, ...]]:
    """The field without the patterns that it shows, and their indices. If it shows none it comes back untouched.

    Each pattern is sought in what the ones before it left, so a mark that two of them share is divided out once.
    """
    window, pixels, green = Window.of(field.frame), field.pixels, None
    shown: list[int] = []
    for index, pattern in enumerate(patterns):
        if not pattern.window.fits(window):
            continue
        green = smoothed(cv2.extractChannel(pixels, 1)) if green is None else green
        places, scale = places_in(window, [pattern]), pattern.window.side / window.side
        strengths = _strengths(depths_of(-np.log(sample(green, places) + np.float32(BLACK))), pattern)
        if strengths is None:
            continue
        pixels, green = pixels if shown else pixels.copy(), None
        shown.append(index)
        amounts = (strengths[:, None, None] * pattern.colours[..., None]).astype(np.float32)
        for mark in np.flatnonzero(strengths):
            x, y = places[mark, :2].tolist()
            _divide(pixels, x, y, pattern.shades[mark], scale, amounts[mark])
    return replace(field, pixels=pixels), tuple(shown)


def _strengths(found: Depths, pattern: Pattern) -> Array | None:
    """How much of each mark to divide out, or None if the photograph does not show the pattern.

    All the marks together say how much there is. One mark's own depth can only lessen that: a speck that has fallen
    off would otherwise leave a bright spot, which looks like an exudate.
    """
    share = float(share_shown(found.usual, pattern.depths))
    if share < SHOWN:
        return None
    strength = min(float(np.median((found.usual / pattern.depths)[:JUDGES])), _DEEPEST)
    own = np.sort(found.by_direction)[:, -2] / pattern.depths  # against its light side, if a vessel runs by the other
    return np.asarray(strength * np.interp(own / strength, (_NOISE, _WHOLE), (0, 1)))


def _divide(pixels: Array, x: float, y: float, shade: Array, scale: float, amounts: Array) -> None:
    """`amounts` is a column: how much of the shade each channel has."""
    reach, side = len(shade) // 2, len(pixels)
    left, top = max(round(x) - reach, 0), max(round(y) - reach, 0)
    width, height = min(round(x) + reach + 1, side) - left, min(round(y) + reach + 1, side) - top
    if width <= 0 or height <= 0:
        return
    if reach >= _BROAD and abs(scale - 1) * reach < 1:  # half a pixel is nothing to it, and warping is slow
        column, row = left - round(x) + reach, top - round(y) + reach
        placed = shade[row : row + height, column : column + width]
    else:
        onto = np.array([[scale, 0, x - left - scale * reach], [0, scale, y - top - scale * reach]])
        placed = cv2.warpAffine(shade, onto, (width, height), flags=cv2.INTER_CUBIC)
    under = pixels[top : top + height, left : left + width]
    light = np.add(under, BLACK, dtype=np.float32)
    light *= np.exp(cv2.transform(placed, amounts))
    cv2.convertScaleAbs(light, under, beta=-BLACK)
