"""What the published methods have in common: a folder of parameters, and the order of their steps."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from retinaq.workers.arrays import Array, Arrays, resized
from retinaq.workers.artefact import unpack
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE
from retinaq.workers.features.findings import Findings
from retinaq.workers.grading.calibration import Cuts, exceedance
from retinaq.workers.grading.decision import Evidence
from retinaq.workers.method import GradingMethod
from retinaq.workers.model.folder import fingerprint
from retinaq.workers.model.network import ServedNetwork
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import DETAIL_LAYERS, Layers

CUTS, NETWORK, MACHINE, CALIBRATION = "cuts.json", "network.onnx", "machine.safetensors", "calibration.safetensors"


class PublishedMethod(GradingMethod):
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
    def network(self) -> ServedNetwork:
        return ServedNetwork(self.folder / NETWORK)

    @cached_property
    def machine(self) -> Arrays:
        return unpack((self.folder / MACHINE).read_bytes())

    @cached_property
    def calibration(self) -> Arrays:
        return unpack((self.folder / CALIBRATION).read_bytes())

    def shown_layers(self, segmented: Arrays, by_default: Layers) -> Layers:
        return _layers_in(segmented)

    def shown_findings(self, segmented: Arrays, by_default: Findings) -> Findings:
        return Findings.of(_layers_in(segmented), by_default.landmarks)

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
        """The calibrated logits."""
        return self.calibration["slopes"] * self.scores(features) + self.calibration["intercepts"]

    def grade_above(self, features: Array, evidence: Evidence) -> Array:
        return exceedance(self.grade(features))


def _layers_in(segmented: Arrays) -> Layers:
    nothing = np.zeros((FIELD_SIDE, FIELD_SIDE), np.uint8)
    return {layer: resized(segmented.get(layer, nothing), FIELD_SIDE) for layer in DETAIL_LAYERS}
