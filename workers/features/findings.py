"""What a segmentation found, as separate lesions and a vessel tree."""

from dataclasses import dataclass
from typing import Self

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array
from retinaq.workers.features.lesions import Spots, find_spots
from retinaq.workers.segmentation.layers import LESIONS, Layers
from retinaq.workers.segmentation.survey import Landmarks


@dataclass(frozen=True)
class Findings:
    spots: dict[Layer, Spots]
    vessels: Array
    landmarks: Landmarks

    @classmethod
    def of(cls, layers: Layers, landmarks: Landmarks) -> Self:
        return cls({layer: find_spots(layers[layer], landmarks) for layer in LESIONS}, layers[Layer.VESSELS], landmarks)
