"""Have the magnifier look at the suspects: it reads the grade from them, and dims those that are no lesion."""

from collections.abc import Callable

import cv2
import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.model.magnifier import ServedMagnifier
from retinaq.workers.segmentation.layers import LESIONS, Layers
from retinaq.workers.segmentation.suspects import APART, COLOURS, TILE, Colour, cut_tiles, find_suspects

_DOUBTED, _CONFIRMED = 0.15, 0.5
_DIMMED = 3  # times fainter: under the threshold, yet still in order


def magnify(magnifier: ServedMagnifier | None, enhanced: Array, layers: Layers) -> tuple[Layers, Array]:
    """The layers, and a logit for each "grade above k"."""
    if magnifier is None:
        return layers, np.zeros(0)

    def look(suspects: Array) -> Array:
        return magnifier.signs(cut_tiles(enhanced, suspects))

    layers, amounts = dict(layers), []
    for colour in COLOURS:
        seen, signs, stands_for = look_at_enough(look, find_suspects(layers, colour), colour)
        layers |= without_doubted(layers, colour, seen, colour.chances(signs))
        amounts.append(stands_for @ signs)
    return layers, magnifier.read(np.stack(amounts).sum(axis=0))


def look_at_enough(look: Callable[[Array], Array], suspects: Array, colour: Colour) -> tuple[Array, Array, Array]:
    """The suspects that were looked at, the signs in each, and how many suspects each stands for.

    The likeliest come first, with an even sample of the rest. If half of those are lesions the eye is plainly sick, and
    the sample speaks for the rest. If not, dust or drusen may be hiding a lesion among them, so every one is seen.
    """
    count, half = len(suspects), colour.sample // 2
    if count <= colour.sample:
        return suspects, look(suspects), np.ones(count)
    each = (count - half) / half
    sample = np.append(np.arange(half), half + (each * np.arange(0.5, half)).astype(int))
    signs = look(suspects[sample])
    if (colour.chances(signs) >= _CONFIRMED).sum() >= half:
        return suspects[sample], signs, np.repeat([1, each], half)
    rest = np.delete(suspects, sample, axis=0)
    return np.vstack([suspects[sample], rest]), np.vstack([signs, look(rest)]), np.ones(count)


def without_doubted(layers: Layers, colour: Colour, suspects: Array, chances: Array) -> Layers:
    """The layers of one colour.

    Nothing is dimmed next to a confirmed suspect, since the middle of a large bleed looks like nothing at all.
    """
    if not (chances < _DOUBTED).any():
        return {layer: layers[layer] for layer in colour.layers}
    doubted = np.zeros_like(layers[LESIONS[0]])
    for x, y, _ in suspects[chances < _DOUBTED].tolist():
        cv2.circle(doubted, (x, y), APART, (1,), -1)
    for x, y, _ in suspects[chances >= _CONFIRMED].tolist():
        cv2.circle(doubted, (x, y), TILE, (0,), -1)
    return {layer: cv2.copyTo(layers[layer] // _DIMMED, doubted, layers[layer].copy()) for layer in colour.layers}
