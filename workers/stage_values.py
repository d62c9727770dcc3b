"""The values that pass between the stages."""

from dataclasses import dataclass

from retinaq.shared.assessment import Features, Frame
from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.enhancement.exposure import Exposure
from retinaq.workers.grading.decision import Evidence
from retinaq.workers.grading.gradability import View
from retinaq.workers.segmentation.sparse_layers import SparseLayers


@dataclass(frozen=True)
class Enhanced:
    """From enhancement to segmentation."""

    frame: Frame
    exposure: Exposure
    outline: Array  # of the lit part, in unit coordinates
    for_survey: Array  # the field in its own colours, at the survey network's size
    for_detail: Array  # the field with its illumination evened, at the detail network's size
    method_planes: Arrays


@dataclass(frozen=True)
class Segmented:
    """From segmentation to features."""

    view: View
    layers: SparseLayers
    magnified: Array  # what the magnifier read from the suspects
    for_grader: Array  # the evened field, at the grading network's size
    method_planes: Arrays


@dataclass(frozen=True)
class Described:
    """From features to grading."""

    view: View
    evidence: Evidence
    measurements: Features
    method_features: Array
