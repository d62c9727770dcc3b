"""The places in a field that deserve a closer look: whatever the detail network most nearly takes for a lesion.

A table of suspects has a row for each, likeliest first: x and y in the 1024-pixel field, and the 8-bit probability.
"""

import cv2
import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.illumination import NEUTRAL
from retinaq.workers.segmentation.layers import LESIONS, Layers

TILE = 48  # pixels of the field that the magnifier sees around a suspect
_MOST_RED, _MOST_BRIGHT = 40, 12
MOST_SUSPECTS = _MOST_RED + _MOST_BRIGHT
APART = TILE // 2  # what is nearer to a suspect is seen in its tile
_CELL = 4


def find_suspects(layers: Layers, faintest: int = 64) -> Array:
    """Red and bright ones are counted apart, so that many of one kind cannot crowd out the other."""
    dots, blots, hard, soft = (layers[layer] for layer in LESIONS)
    found = _peaks(cv2.max(dots, blots), _MOST_RED, faintest) + _peaks(cv2.max(hard, soft), _MOST_BRIGHT, faintest)
    return np.array(sorted(found, key=lambda suspect: -suspect[2]), np.int16).reshape(-1, 3)


def _peaks(probability: Array, most: int, faintest: int) -> list[tuple[int, int, int]]:
    cells = cv2.dilate(probability, np.ones((_CELL, _CELL), np.uint8), anchor=(0, 0))[::_CELL, ::_CELL].copy()
    peaks: list[tuple[int, int, int]] = []
    while len(peaks) < most:
        _, height, _, (column, row) = cv2.minMaxLoc(cells)
        if height < faintest:
            break
        cv2.circle(cells, (column, row), APART // _CELL, (0,), -1)
        peaks.append((column * _CELL + _CELL // 2, row * _CELL + _CELL // 2, int(height)))
    return peaks


def cut_tiles(enhanced: Array, suspects: Array) -> Array:
    """One around each suspect. With none there is one blank tile, since a network needs some input."""
    margin = TILE // 2
    padded = cv2.copyMakeBorder(enhanced, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=(NEUTRAL,) * 3)
    tiles = [padded[y : y + TILE, x : x + TILE] for x, y, _ in suspects]
    return np.stack(tiles or [np.full((TILE, TILE, 3), NEUTRAL, np.uint8)])
