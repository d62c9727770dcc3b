"""Segmented layers, as 8-bit probability maps over the field's frame."""

from functools import reduce

import cv2

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array

THRESHOLD = 128
LESIONS: tuple[Layer, ...] = (Layer.MICROANEURYSMS, Layer.HAEMORRHAGES, Layer.HARD_EXUDATES, Layer.SOFT_EXUDATES)
DETAIL_LAYERS = (*LESIONS, Layer.VESSELS)  # the detail network's outputs, in order
Layers = dict[Layer, Array]


def present(probability: Array) -> Array:
    """1 where a layer is at or over its threshold."""
    return cv2.threshold(probability, THRESHOLD - 1, 1, cv2.THRESH_BINARY)[1]


def confine(maps: Array, field: Array, disc: Array) -> Layers:
    """The detail network's maps, with nothing outside the field, and no bright lesion on the disc."""
    off_disc = cv2.bitwise_and(field, cv2.threshold(disc, THRESHOLD - 1, 255, cv2.THRESH_BINARY_INV)[1])
    bright = Layer.HARD_EXUDATES, Layer.SOFT_EXUDATES
    return {
        layer: cv2.bitwise_and(probability, off_disc if layer in bright else field)
        for layer, probability in zip(DETAIL_LAYERS, maps, strict=True)
    }


def overlay(layers: Layers) -> Array:
    """Every layer in one picture, a bit each."""
    bits = (
        cv2.threshold(layers[layer], THRESHOLD - 1, 1 << bit, cv2.THRESH_BINARY)[1] for bit, layer in enumerate(Layer)
    )
    return reduce(cv2.bitwise_or, bits)
