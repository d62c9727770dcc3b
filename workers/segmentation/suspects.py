"""The places in a field that deserve a closer look: whatever the detail network takes for a lesion.

A table of suspects has a row for each, likeliest first: x and y in the 1024-pixel field, and the 8-bit probability.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.illumination import NEUTRAL
from retinaq.workers.segmentation.layers import LESIONS, THRESHOLD, Layers

TILE = 48  # pixels of the field that the magnifier sees around a suspect
APART = TILE // 2  # what is nearer to a suspect is seen in its tile
_CELL = 4


@dataclass(frozen=True)
class Colour:
    """Red and bright suspects are counted apart, so that many of one kind cannot crowd out the other."""

    lesions: slice
    most: int
    sample: int  # how many are looked at first

    @property
    def layers(self) -> tuple[Layer, ...]:
        return LESIONS[self.lesions]

    def chances(self, signs: Array) -> Array:
        """From the magnifier's signs, which begin with the lesions: that each tile shows a lesion of this colour."""
        return np.asarray(signs[:, self.lesions].max(axis=1))


RED, BRIGHT = COLOURS = Colour(slice(0, 2), most=40, sample=12), Colour(slice(2, 4), most=12, sample=6)


def find_suspects(layers: Layers, colour: Colour, faintest: int = THRESHOLD) -> Array:
    probability = cv2.max(*(layers[layer] for layer in colour.layers))
    cells = cv2.dilate(probability, np.ones((_CELL, _CELL), np.uint8), anchor=(0, 0))[::_CELL, ::_CELL].copy()
    peaks: list[tuple[int, int, int]] = []
    while len(peaks) < colour.most:
        _, height, _, (column, row) = cv2.minMaxLoc(cells)
        if height < faintest:
            break
        cv2.circle(cells, (column, row), APART // _CELL, (0,), -1)
        peaks.append((column * _CELL + _CELL // 2, row * _CELL + _CELL // 2, int(height)))
    return np.array(peaks, np.int16).reshape(-1, 3)


def cut_tiles(enhanced: Array, suspects: Array) -> Array:
    """One around each suspect, and neutral where it overhangs the field."""
    shifts = (np.array([[1.0, 0, TILE // 2 - x], [0, 1, TILE // 2 - y]]) for x, y, _ in suspects)
    tiles = [
        cv2.warpAffine(enhanced, shift, (TILE, TILE), flags=cv2.INTER_NEAREST, borderValue=(NEUTRAL,) * 3)
        for shift in shifts
    ]
    return np.array(tiles, np.uint8).reshape(-1, TILE, TILE, 3)
