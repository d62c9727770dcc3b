"""What the pipeline asks of a published method. Gradability, landmarks and DME come from the default steps."""

from typing import Protocol

from retinaq.workers.arrays import Array
from retinaq.workers.artefact import Arrays
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.grading.calibration import Cuts
from retinaq.workers.segmentation.anatomy import Anatomy


class ResearchMethod(Protocol):
    @property
    def version(self) -> str: ...

    @property
    def cuts(self) -> Cuts: ...

    def enhance(self, field: Field) -> Arrays: ...

    def segment(self, enhanced: Arrays, anatomy: Anatomy) -> Arrays:
        """What `describe` needs, and under a `Layer`'s name each layer that the method finds (square, 8-bit)."""

    def describe(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        """The features."""

    def grade(self, features: Array) -> Array:
        """Logits of "grade above 0" to "grade above 3"."""
