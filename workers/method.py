"""The one interface for a way of grading, and the default way.

The default steps run for every method, since they give gradability, the landmarks and the risk of macular oedema. A
method has a part in each stage beside them, and then says which lesions are shown and how likely each grade is.
"""

from abc import ABC, abstractmethod

import numpy as np

from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.features.findings import Findings
from retinaq.workers.grading.calibration import Cuts
from retinaq.workers.grading.decision import Evidence
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import Layers


class GradingMethod(ABC):
    @property
    @abstractmethod
    def version(self) -> str:
        """It changes whenever a parameter does."""

    @property
    @abstractmethod
    def cuts(self) -> Cuts: ...

    @abstractmethod
    def enhance(self, field: Field) -> Arrays:
        """The planes that `segment` needs."""

    @abstractmethod
    def segment(self, enhanced: Arrays, anatomy: Anatomy) -> Arrays:
        """The planes that `describe` needs, among them each layer that the method finds, under the `Layer`'s name."""

    @abstractmethod
    def shown_layers(self, segmented: Arrays, by_default: Layers) -> Layers:
        """The lesions and vessels to draw."""

    @abstractmethod
    def shown_findings(self, segmented: Arrays, by_default: Findings) -> Findings:
        """The lesions and vessels to measure."""

    @abstractmethod
    def describe(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        """The features that `grade_above` needs."""

    @abstractmethod
    def grade_above(self, features: Array, evidence: Evidence) -> Array:
        """P(grade > 0) to P(grade > 3)."""


class DefaultMethod(GradingMethod):
    """Grades by the default steps, and adds none of its own."""

    def __init__(self, models: ModelFolder) -> None:
        self._models = models

    @property
    def version(self) -> str:
        return self._models.version

    @property
    def cuts(self) -> Cuts:
        return self._models.calibration.cuts

    def enhance(self, field: Field) -> Arrays:
        return {}

    def segment(self, enhanced: Arrays, anatomy: Anatomy) -> Arrays:
        return {}

    def shown_layers(self, segmented: Arrays, by_default: Layers) -> Layers:
        return by_default

    def shown_findings(self, segmented: Arrays, by_default: Findings) -> Findings:
        return by_default

    def describe(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        return np.zeros(0)

    def grade_above(self, features: Array, evidence: Evidence) -> Array:
        return evidence.grade_above(self._models.calibration)
