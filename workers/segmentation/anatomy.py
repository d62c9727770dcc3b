"""The disc, the cup and the fovea of one field. Every method shares them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.model.network import ServedNetwork
from retinaq.workers.segmentation.survey import VERDICTS, Landmarks, disc_region, find_landmarks, survey_input


@dataclass(frozen=True)
class Anatomy:
    """What the survey network saw."""

    maps: Array  # logits of disc, cup and fovea
    verdicts: Array

    @classmethod
    def seen_by(cls, survey: ServedNetwork, pixels: Array, outline: Array) -> Self:
        """A verdict that a model's survey was never taught is a no."""
        maps, verdicts = survey(survey_input(pixels, outline))
        return cls(maps, np.pad(verdicts, (0, VERDICTS - len(verdicts)), constant_values=-np.inf))

    @cached_property
    def landmarks(self) -> Landmarks:
        return find_landmarks(self.maps, self.verdicts)

    def disc(self, side: int) -> Array:
        """8-bit probability."""
        return self._enlarged(self.maps[0], side)

    def cup(self, side: int) -> Array:
        return self._enlarged(np.minimum(self.maps[0], self.maps[1]), side)

    @cached_property
    def _region(self) -> Array:
        return disc_region(self.maps[0])

    def _enlarged(self, logits: Array, side: int) -> Array:
        return cv2.resize(np.rint(127.5 * (1 + np.tanh(logits / 2)) * self._region).astype(np.uint8), (side, side))
