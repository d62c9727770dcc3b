"""The four stages, as functions from bytes to bytes. Serving, calibration, evaluation and benchmarks all run these."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from retinaq.shared.assessment import Assessment, Features, Frame
from retinaq.shared.domain import Layer, Method, Picture, Stage, Status, mask_name
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.workers.arrays import Array, resized
from retinaq.workers.artefact import Arrays, jpeg, pack, png, unpack
from retinaq.workers.enhancement.exposure import Exposure, measure_exposure
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, outline_mask, read_field
from retinaq.workers.enhancement.illumination import normalise
from retinaq.workers.features.clinical import measure
from retinaq.workers.features.evidence import lesion_evidence, macular_evidence
from retinaq.workers.features.lesions import Spots, find_spots
from retinaq.workers.grading.calibration import exceedance, linear
from retinaq.workers.grading.decision import Evidence, decide
from retinaq.workers.grading.gradability import judge
from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.model_folder import ModelFolder
from retinaq.workers.research import ResearchMethod
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import DETAIL_LAYERS, LESIONS, THRESHOLD, Layers, confine, overlay
from retinaq.workers.segmentation.survey import SURVEY_SIDE, Point

_OWN = "own."  # prefix of a research method's arrays in an artefact
_THUMBNAIL_SIDE = 160


@dataclass(frozen=True)
class StageOutput:
    artefact: bytes | None = None  # for the next stage
    pictures: dict[str, bytes] = field(default_factory=dict)  # to keep, by name
    assessment: Assessment | None = None  # ends the job


class Pipeline:
    def __init__(self, model_dir: Path | None = None) -> None:
        cv2.setNumThreads(1)
        self.models = ModelFolder(model_dir)
        self._research: dict[Method, ResearchMethod] = {}

    def run(self, stage: Stage, method: Method, data: bytes, keep_masks: bool = False) -> StageOutput:
        """One stage. `data` is the original for enhancement, and after that the artefact of the stage before."""
        match stage:
            case Stage.ENHANCEMENT:
                return self._enhance(method, data)
            case Stage.SEGMENTATION:
                return self._segment(method, unpack(data), keep_masks)
            case Stage.FEATURES:
                return self._describe(method, unpack(data))
            case Stage.GRADING:
                return StageOutput(assessment=self._grade(method, unpack(data)))

    def run_all(
        self, original: bytes, method: Method = Method.DEFAULT, keep_masks: bool = False, last: Stage = Stage.GRADING
    ) -> StageOutput:
        """The stages in turn, in this process, with all their pictures."""
        data, pictures = original, dict[str, bytes]()
        for stage in Stage:
            output = self.run(stage, method, data, keep_masks)
            pictures |= output.pictures
            if output.artefact is None or stage is last:
                break
            data = output.artefact
        return StageOutput(output.artefact, pictures, output.assessment)

    def warm_up(self, stages: Collection[Stage] = tuple(Stage), method: Method = Method.DEFAULT) -> None:
        """Load these stages' networks now, so that the first photograph does not wait for them."""
        parts = {Stage.SEGMENTATION: ("survey", "detail"), Stage.FEATURES: ("grader",), Stage.GRADING: ("version",)}
        for stage in stages:
            for part in parts.get(stage, ()):
                getattr(self.models, part)
        self._own(method)

    def _own(self, method: Method) -> ResearchMethod | None:
        if method is Method.DEFAULT:
            return None
        if method not in self._research:
            from retinaq.workers.methods import load  # scikit-image takes a second to import

            self._research[method] = load(method, self.models.path)
        return self._research[method]

    def _enhance(self, method: Method, original: bytes) -> StageOutput:
        try:
            view = read_field(original)
        except UnreadablePhotograph as error:
            return StageOutput(
                assessment=Assessment(
                    status=Status.REJECTED, reason=str(error), method=method, model=self._version(method)
                )
            )
        colour = resized(view.pixels, SURVEY_SIDE)
        arrays = {
            "frame": _text(view.frame.model_dump_json()),
            "outline": view.outline,
            "exposure": np.array(measure_exposure(colour, view.mask(SURVEY_SIDE))),
            "colour": colour,
            "enhanced": normalise(view.pixels, view.mask(FIELD_SIDE)),
        }
        if own := self._own(method):
            arrays |= _prefixed(own.enhance(view))
        pictures: dict[str, bytes] = {
            Picture.PREVIEW: jpeg(view.pixels, 85),
            Picture.THUMBNAIL: jpeg(resized(colour, _THUMBNAIL_SIDE), 80),
        }
        return StageOutput(pack(arrays), pictures)

    def _segment(self, method: Method, arrays: Arrays, keep_masks: bool) -> StageOutput:
        outline = arrays.pop("outline")
        anatomy = Anatomy.seen_by(self.models.survey, arrays.pop("colour"), outline)
        arrays["maps"], arrays["verdicts"] = anatomy.maps, anatomy.verdicts
        disc = anatomy.disc(FIELD_SIDE)
        (maps,) = self.models.detail(cv2.cvtColor(arrays["enhanced"], cv2.COLOR_BGR2BGRA))
        arrays["enhanced"] = resized(arrays["enhanced"], GRADER_SIDE)
        layers = confine(maps, outline_mask(outline, FIELD_SIDE), disc)
        arrays |= _sparse(layers)
        if own := self._own(method):
            segmented = own.segment(_take_own(arrays), anatomy)
            layers = _own_layers(segmented)
            arrays |= _prefixed(segmented)
        layers |= {Layer.DISC: disc, Layer.CUP: anatomy.cup(FIELD_SIDE)}
        pictures: dict[str, bytes] = {Picture.OVERLAY: png(overlay(layers))}
        if keep_masks:
            pictures |= {mask_name(layer): png(probability) for layer, probability in layers.items()}
        return StageOutput(pack(arrays), pictures)

    def _describe(self, method: Method, arrays: Arrays) -> StageOutput:
        anatomy = _anatomy(arrays)
        layers = _take_sparse(arrays)
        spots = _spots(layers, anatomy)
        (arrays["embedding"],) = self.models.grader(arrays.pop("enhanced"))
        arrays["lesions"] = lesion_evidence(spots)
        arrays["macula"] = macular_evidence(spots[Layer.HARD_EXUDATES])
        arrays["vessel_share"] = np.array(cv2.countNonZero(layers[Layer.VESSELS]) / FIELD_SIDE**2)
        if own := self._own(method):
            segmented = _take_own(arrays)
            arrays[_OWN] = own.describe(segmented, anatomy)
            layers = _own_layers(segmented)
            spots = _spots(layers, anatomy)
        features = measure(spots, layers[Layer.VESSELS], anatomy, Frame.model_validate_json(arrays["frame"].tobytes()))
        return StageOutput(pack(arrays | {"features": _text(features.model_dump_json())}))

    def evidence(self, described: Arrays) -> Evidence:
        return Evidence(linear(self.models.head, described["embedding"]), described["lesions"], described["macula"])

    def _grade(self, method: Method, arrays: Arrays) -> Assessment:
        calibration, anatomy = self.models.calibration, _anatomy(arrays)
        evidence = self.evidence(arrays)
        above, cuts = evidence.grade_above(calibration), calibration.cuts
        exposure, vessel_share = Exposure(*arrays["exposure"]), float(arrays["vessel_share"])
        verdict = judge(exposure, anatomy, vessel_share, calibration.poor, diseased=above[1] >= cuts.grades[1])
        frame = Frame.model_validate_json(arrays["frame"].tobytes())
        found = {
            "status": verdict.status,
            "reason": str(verdict.reason),
            "method": method,
            "model": self._version(method),
            "frame": frame,
        }
        landmarks = anatomy.landmarks
        if verdict.status is not Status.REJECTED:
            found |= _in_original("disc", landmarks.disc, frame)
        if not verdict.shows_retina:
            return Assessment.model_validate(found)
        if own := self._own(method):
            above, cuts = exceedance(own.grade(arrays[_OWN])), own.cuts
        gradable = verdict.status is Status.GRADED
        found |= decide(above, cuts, evidence.dme(calibration) if landmarks.fovea else None, gradable)
        found |= _in_original("fovea", landmarks.fovea, frame)
        return Assessment.model_validate(
            found
            | {
                "other_disease": evidence.other_disease(calibration) if gradable else "",
                "eye": landmarks.eye,
                "eye_confident": gradable and landmarks.usual,
                "macula_visible": landmarks.fovea is not None,
                "features": Features.model_validate_json(arrays["features"].tobytes()),
            }
        )

    def _version(self, method: Method) -> str:
        return (self._own(method) or self.models).version


def _text(value: str) -> Array:
    return np.frombuffer(value.encode(), np.uint8)


def _anatomy(arrays: Arrays) -> Anatomy:
    return Anatomy(arrays["maps"], arrays["verdicts"])


def _spots(layers: Layers, anatomy: Anatomy) -> dict[Layer, Spots]:
    return {layer: find_spots(layers[layer], anatomy.landmarks) for layer in LESIONS}


def _in_original(name: str, point: Point | None, frame: Frame) -> dict[str, float]:
    if point is None:
        return {}
    return {
        f"{name}_x": round(frame.left + point[0] * frame.side, 1),
        f"{name}_y": round(frame.top + point[1] * frame.side, 1),
    }


def _sparse(layers: Layers) -> Arrays:
    """Little of a field is lesion, so list those pixels. Of the vessels, only where they are is needed later."""
    arrays = {"vessels": np.packbits(layers[Layer.VESSELS] >= THRESHOLD)}
    for layer in LESIONS:
        places = np.flatnonzero(layers[layer] >= THRESHOLD).astype(np.int32)
        arrays |= {f"{layer}.places": places, f"{layer}.values": layers[layer].ravel()[places]}
    return arrays


def _take_sparse(arrays: Arrays) -> Layers:
    layers = {layer: np.zeros((FIELD_SIDE, FIELD_SIDE), np.uint8) for layer in LESIONS}
    for layer, probability in layers.items():
        probability.ravel()[arrays.pop(f"{layer}.places")] = arrays.pop(f"{layer}.values")
    return layers | {
        Layer.VESSELS: np.unpackbits(arrays.pop("vessels")).reshape(FIELD_SIDE, FIELD_SIDE) * np.uint8(255)
    }


def _prefixed(own: Arrays) -> Arrays:
    return {_OWN + name: array for name, array in own.items()}


def _take_own(arrays: Arrays) -> Arrays:
    return {name.removeprefix(_OWN): arrays.pop(name) for name in list(arrays) if name.startswith(_OWN)}


def _own_layers(segmented: Arrays) -> Layers:
    nothing = np.zeros((FIELD_SIDE, FIELD_SIDE), np.uint8)
    return {layer: resized(segmented.get(layer, nothing), FIELD_SIDE) for layer in DETAIL_LAYERS}
