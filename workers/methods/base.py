"""What the published methods have in common: a folder of parameters, and the order of their steps."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from retinaq.workers.arrays import Array
from retinaq.workers.artefact import Arrays, unpack
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.grading.calibration import Cuts
from retinaq.workers.model_folder import fingerprint
from retinaq.workers.networks import Network
from retinaq.workers.segmentation.anatomy import Anatomy

CUTS, NETWORK, MACHINE, CALIBRATION = "cuts.json", "network.onnx", "machine.safetensors", "calibration.safetensors"


class PublishedMethod(ABC):
    """Parameters load when first used, so the steps up to `measure` run before a method is trained."""

    files: ClassVar[tuple[str, ...]]

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def version(self) -> str:
        return fingerprint(*(self.folder / name for name in self.files))

    @cached_property
    def cuts(self) -> Cuts:
        return Cuts.model_validate_json((self.folder / CUTS).read_bytes())

    @cached_property
    def network(self) -> Network:
        return Network(self.folder / NETWORK)

    @cached_property
    def machine(self) -> Arrays:
        return unpack((self.folder / MACHINE).read_bytes())

    @cached_property
    def calibration(self) -> Arrays:
        return unpack((self.folder / CALIBRATION).read_bytes())

    @abstractmethod
    def enhance(self, field: Field) -> Arrays: ...

    @abstractmethod
    def segment(self, enhanced: Arrays, anatomy: Anatomy) -> Arrays: ...

    @abstractmethod
    def measure(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        """All that is taken from a photograph without a trained parameter."""

    def features(self, measured: Array) -> Array:
        return measured

    def describe(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        return self.features(self.measure(segmented, anatomy))

    @abstractmethod
    def scores(self, features: Array) -> Array:
        """The classifier's answer to "grade above 0" to "grade above 3", before calibration."""

    def grade(self, features: Array) -> Array:
        return self.calibration["slopes"] * self.scores(features) + self.calibration["intercepts"]
