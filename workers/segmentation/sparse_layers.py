"""The detail network's layers, small enough to hand from one worker to another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE
from retinaq.workers.segmentation.layers import LESIONS, THRESHOLD, Layers


@dataclass(frozen=True)
class SparseLayers:
    """Little of a field is lesion, so those pixels are listed. Of the vessels, only where they are is kept."""

    places: dict[Layer, Array]
    probabilities: dict[Layer, Array]
    vessel_bits: Array

    @classmethod
    def of(cls, layers: Layers) -> Self:
        places = {layer: np.flatnonzero(layers[layer] >= THRESHOLD).astype(np.int32) for layer in LESIONS}
        probabilities = {layer: layers[layer].ravel()[places[layer]] for layer in LESIONS}
        return cls(places, probabilities, np.packbits(layers[Layer.VESSELS] >= THRESHOLD))

    def dense(self) -> Layers:
        layers = {layer: np.zeros((FIELD_SIDE, FIELD_SIDE), np.uint8) for layer in LESIONS}
        for layer, picture in layers.items():
            picture.ravel()[self.places[layer]] = self.probabilities[layer]
        return layers | {Layer.VESSELS: np.unpackbits(self.vessel_bits).reshape(FIELD_SIDE, FIELD_SIDE) * np.uint8(255)}
