"""The four stages, with a typed value between each two. Serving, calibration, evaluation and benchmarks run these."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import cv2

from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import Layer, Method, Picture, Stage, Status, mask_name
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.workers.arrays import resized
from retinaq.workers.artefact import dump, jpeg, load, png
from retinaq.workers.enhancement.exposure import blank_about, measure_exposure
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, Field, depth_inside, outline_mask, read_field
from retinaq.workers.enhancement.illumination import normalise
from retinaq.workers.features.clinical import agreeing_with, measure
from retinaq.workers.features.findings import Findings
from retinaq.workers.features.lesion_scores import lesion_scores, macular_scores
from retinaq.workers.grading.calibration import linear
from retinaq.workers.grading.decision import Evidence, decide
from retinaq.workers.grading.gradability import View, judge
from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.method import DefaultMethod, GradingMethod
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import confine, overlay, present
from retinaq.workers.segmentation.second_look import magnify
from retinaq.workers.segmentation.sparse_layers import SparseLayers
from retinaq.workers.segmentation.survey import SURVEY_SIDE, Point
from retinaq.workers.stage_values import Described, Enhanced, Segmented

Pictures = dict[str, bytes]  # to keep, by name
Clean = Callable[[Field], Field]  # takes a camera's dust out
_THUMBNAIL_SIDE = 160
_FOVEA_RADIUS = 0.05  # of the field


@dataclass(frozen=True)
class StageOutput:
    """What a worker gets from one stage."""

    artefact: bytes | None = None  # for the next stage
    pictures: Pictures = field(default_factory=dict)
    assessment: Assessment | None = None  # ends the job


@dataclass(frozen=True)
class Assessed:
    assessment: Assessment
    pictures: Pictures


class Pipeline:
    def __init__(self, model_dir: Path | None = None) -> None:
        cv2.setNumThreads(1)
        self.models = ModelFolder(model_dir)
        self._methods: dict[Method, GradingMethod] = {Method.DEFAULT: DefaultMethod(self.models)}

    def assess(
        self, original: bytes, method: Method = Method.DEFAULT, keep_masks: bool = False, clean: Clean | None = None
    ) -> Assessed:
        """All four stages, in this process."""
        try:
            enhanced, previews = self.enhance(original, method, clean)
        except UnreadablePhotograph as error:
            return Assessed(self._rejected(error, method), {})
        segmented, masks = self.segment(enhanced, method, keep_masks)
        return Assessed(self.grade(self.describe(segmented, method), method), previews | masks)

    def run(
        self, stage: Stage, method: Method, data: bytes, keep_masks: bool = False, clean: Clean | None = None
    ) -> StageOutput:
        """One stage, for a worker. `data` is the original for enhancement, and then the stage before's artefact."""
        match stage:
            case Stage.ENHANCEMENT:
                try:
                    enhanced, previews = self.enhance(data, method, clean)
                except UnreadablePhotograph as error:
                    return StageOutput(assessment=self._rejected(error, method))
                return StageOutput(dump(enhanced), previews)
            case Stage.SEGMENTATION:
                segmented, masks = self.segment(load(Enhanced, data), method, keep_masks)
                return StageOutput(dump(segmented), masks)
            case Stage.FEATURES:
                return StageOutput(dump(self.describe(load(Segmented, data), method)))
            case Stage.GRADING:
                return StageOutput(assessment=self.grade(load(Described, data), method))

    def enhance(
        self, original: bytes, method: Method = Method.DEFAULT, clean: Clean | None = None
    ) -> tuple[Enhanced, Pictures]:
        """The networks see the field once it is clean. The preview shows it as it was taken."""
        taken = read_field(original)
        cut = clean(taken) if clean else taken
        colour = resized(cut.pixels, SURVEY_SIDE)
        enhanced = Enhanced(
            frame=cut.frame,
            exposure=measure_exposure(colour, cut.mask(SURVEY_SIDE)),
            outline=cut.outline,
            for_survey=colour,
            for_detail=normalise(cut.pixels, cut.mask(FIELD_SIDE)),
            method_planes=self._method(method).enhance(cut),
        )
        thumbnail = resized(colour, _THUMBNAIL_SIDE)
        return enhanced, {Picture.PREVIEW: jpeg(taken.pixels, 85), Picture.THUMBNAIL: jpeg(thumbnail, 80)}

    def segment(
        self, enhanced: Enhanced, method: Method = Method.DEFAULT, keep_masks: bool = False
    ) -> tuple[Segmented, Pictures]:
        steps = self._method(method)
        anatomy = Anatomy.seen_by(self.models.survey, enhanced.for_survey, enhanced.outline)
        disc, fovea = anatomy.disc(FIELD_SIDE), anatomy.landmarks.fovea
        maps = self.models.find_layers(enhanced.for_detail)
        layers = confine(maps, outline_mask(enhanced.outline, FIELD_SIDE), disc)
        layers, magnified = magnify(self.models.magnifier, enhanced.for_detail, layers)
        view = View(
            frame=enhanced.frame,
            exposure=enhanced.exposure,
            anatomy=anatomy,
            vessel_share=cv2.countNonZero(present(layers[Layer.VESSELS])) / FIELD_SIDE**2,
            macula_in_field=fovea is not None and depth_inside(enhanced.outline, fovea) >= _FOVEA_RADIUS,
            macula_blank=fovea is not None and blank_about(enhanced.for_survey, fovea, _FOVEA_RADIUS),
        )
        segmented = Segmented(
            view=view,
            layers=SparseLayers.of(layers),
            magnified=magnified,
            for_grader=resized(enhanced.for_detail, GRADER_SIDE),
            method_planes=steps.segment(enhanced.method_planes, anatomy),
        )
        shown = steps.shown_layers(segmented.method_planes, layers)
        shown |= {Layer.DISC: disc, Layer.CUP: anatomy.cup(FIELD_SIDE)}
        masks = {mask_name(layer): png(probability) for layer, probability in shown.items()} if keep_masks else {}
        return segmented, {Picture.OVERLAY: png(overlay(shown)), **masks}

    def describe(self, segmented: Segmented, method: Method = Method.DEFAULT) -> Described:
        steps, anatomy = self._method(method), segmented.view.anatomy
        found = Findings.of(segmented.layers.dense(), anatomy.landmarks)
        (embedding,) = self.models.grader(segmented.for_grader)
        return Described(
            view=segmented.view,
            evidence=Evidence(
                outputs=linear(self.models.head, embedding),
                lesions=lesion_scores(found.spots),
                macula=macular_scores(found.spots[Layer.HARD_EXUDATES]),
                magnified=segmented.magnified,
            ),
            measurements=measure(steps.shown_findings(segmented.method_planes, found), segmented.view.frame),
            method_features=steps.describe(segmented.method_planes, anatomy),
        )

    def grade(self, described: Described, method: Method = Method.DEFAULT) -> Assessment:
        steps, calibration = self._method(method), self.models.calibration
        evidence, landmarks = described.evidence, described.view.anatomy.landmarks
        diseased = evidence.grade_above(calibration)[1] >= calibration.cuts.grades[1]
        verdict = judge(described.view, calibration.poor, diseased)
        found = {
            "status": verdict.status,
            "reason": str(verdict.reason),
            "method": method,
            "model": steps.version,
            "frame": described.view.frame,
        }
        if verdict.status is not Status.REJECTED:
            found |= _in_original("disc", landmarks.disc, described)
        if not verdict.shows_retina:
            return Assessment.model_validate(found)
        gradable = verdict.status is Status.GRADED
        dme = evidence.dme(calibration) if landmarks.fovea else None
        if gradable or evidence.lesions.any() or not described.view.ruined:
            found |= decide(steps.grade_above(described.method_features, evidence), steps.cuts, dme, gradable)
        found |= _in_original("fovea", landmarks.fovea, described)
        found |= {
            "other_disease": evidence.other_disease(calibration) if gradable else "",
            "eye": landmarks.eye,
            "eye_confident": gradable and landmarks.usual,
            "macula_visible": described.view.macula_in_field,
            "features": agreeing_with(described.measurements, dme),
        }
        return Assessment.model_validate(found)

    def warm_up(self, stages: Collection[Stage] = tuple(Stage), method: Method = Method.DEFAULT) -> None:
        """Load these stages' networks now, so that the first photograph does not wait for them."""
        parts = {
            Stage.SEGMENTATION: ("survey", "detail", "magnifier"),
            Stage.FEATURES: ("grader",),
            Stage.GRADING: ("version",),
        }
        for stage in stages:
            for part in parts.get(stage, ()):
                getattr(self.models, part)
        self._method(method)

    def _method(self, method: Method) -> GradingMethod:
        if method not in self._methods:
            from retinaq.workers import methods  # scikit-image takes a second to import

            self._methods[method] = methods.load(method, self.models.path)
        return self._methods[method]

    def _rejected(self, error: UnreadablePhotograph, method: Method) -> Assessment:
        return Assessment(status=Status.REJECTED, reason=str(error), method=method, model=self._method(method).version)


def _in_original(name: str, point: Point | None, described: Described) -> dict[str, float]:
    if point is None:
        return {}
    frame = described.view.frame
    return {
        f"{name}_x": round(frame.left + point[0] * frame.side, 1),
        f"{name}_y": round(frame.top + point[1] * frame.side, 1),
    }
