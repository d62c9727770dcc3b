"""Have the magnifier look at each suspect: it reads the grade from them, and dims those that are no lesion."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.model.network import ServedNetwork
from retinaq.workers.segmentation.layers import LESIONS, Layers
from retinaq.workers.segmentation.suspects import APART, TILE, cut_tiles, find_suspects

_RED, _BRIGHT = slice(0, 2), slice(2, 4)  # among the lesions
_DOUBTED, _CONFIRMED = 0.15, 0.5
_DIMMED = 3  # times fainter: under the threshold, yet still in order


def magnify(magnifier: ServedNetwork | None, enhanced: Array, layers: Layers) -> tuple[Layers, Array]:
    """The layers, and a logit for each "grade above k"."""
    if magnifier is None:
        return layers, np.zeros(0)
    suspects = find_suspects(layers)
    levels, lesions = magnifier(cut_tiles(enhanced, suspects))
    return without_doubted(layers, suspects, lesions[: len(suspects)]), levels


def without_doubted(layers: Layers, suspects: Array, lesions: Array) -> Layers:
    """`lesions` is each suspect's probability of each lesion.

    Nothing is dimmed next to a confirmed one, since the middle of a large bleed looks like nothing at all.
    """
    layers = dict(layers)
    for colour in (_RED, _BRIGHT):
        chances, doubted = lesions[:, colour].max(axis=1), np.zeros_like(layers[LESIONS[0]])
        for x, y, _ in suspects[chances < _DOUBTED].tolist():
            cv2.circle(doubted, (x, y), APART, (1,), -1)
        for x, y, _ in suspects[chances >= _CONFIRMED].tolist():
            cv2.circle(doubted, (x, y), TILE, (0,), -1)
        for layer in LESIONS[colour]:
            layers[layer] = cv2.copyTo(layers[layer] // _DIMMED, doubted, layers[layer].copy())
    return layers
