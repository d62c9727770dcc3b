"""Pictures that teach the survey network: good fields with their landmarks, spoiled ones, and what is no fundus."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.shared.assessment import Frame
from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array, resized
from retinaq.workers.enhancement.field_of_view import cut, depth_inside, find_field
from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.labels import Labelled
from retinaq.workers.segmentation.survey import (
    FLAWS,
    FOVEA_IN_VIEW,
    FUNDUS,
    MACULA_HIDDEN,
    POOR,
    SEVERAL_FIELDS,
    SURVEY_SIDE,
    VERDICTS,
    WIDE_FIELD,
    Flaw,
    Landmarks,
    survey_input,
)
from retinaq.workers.training import augmentation, flaws, other_pictures, unfit_pictures
from retinaq.workers.training.field_cache import FieldCache, read_mask
from retinaq.workers.training.fitting import Example

_Sets = list[list[Labelled]]
_SIDE = GRADER_SIDE  # the size that is cached already
_MAP_SIDE = SURVEY_SIDE // 2
_ONE_FIELD = {FUNDUS: 1.0, WIDE_FIELD: 0.0, SEVERAL_FIELDS: 0.0}
_READABLE = _ONE_FIELD | {POOR: 0.0, MACULA_HIDDEN: 0.0}
_OPAQUE = ("cataract", "refractive media opacity", "low image quality")


@dataclass(frozen=True)
class _Scene:
    """A square picture and what is known of it, in its own pixels."""

    pixels: Array
    verdicts: dict[int, float]
    points: dict[int, Array] = field(default_factory=dict)  # 0 is the disc and 1 the fovea
    masks: dict[int, Array] = field(default_factory=dict)  # 0 is the disc and 1 the cup
    trust: float = 1


def _unit(point: tuple[float, float], frame: Frame) -> Array:
    return (np.array(point) - (frame.left, frame.top)) / frame.side


def _by_set(rows: Sequence[Labelled]) -> _Sets:
    return [[row for row in rows if row.source == source] for source in sorted({row.source for row in rows})]


def _pick(random: Generator, sets: _Sets) -> Labelled:
    shares = np.array([len(rows) ** 0.3 for rows in sets])
    rows = sets[random.choice(len(sets), p=shares / shares.sum())]
    return rows[random.integers(len(rows))]


class SurveyExamples:
    def __init__(self, rows: Sequence[Labelled], cache: FieldCache) -> None:
        self.cache = cache
        self.model_labelled: dict[str, Landmarks] = {}  # by path: what the half-trained network found on other cameras
        opaque = [row for row in rows if row.findings and all(finding in _OPAQUE for finding in row.findings)]
        self.poor = _by_set([row for row in rows if row.gradable is False] + opaque)
        self.good = _by_set([row for row in rows if row.good])
        self.passed = _by_set([row for row in rows if row.gradable])  # by the readers who failed the poor ones
        self.pointed = _by_set([row for row in rows if row.disc and row.fovea])
        self.outlined = _by_set([row for row in rows if row.masks.get(Layer.DISC)])
        self.others = _by_set([row for row in rows if not row.fundus])
        self._masks = lru_cache(None)(lambda index, place: self._read_masks(self.outlined[index][place]))

    def add_model_labels(self, found: dict[str, Landmarks]) -> None:
        self.model_labelled = found
        self.good = [[row for row in rows if str(row.path) in found] * 2 + rows for rows in self.good]

    def _read_masks(self, row: Labelled) -> dict[int, Array]:
        frame = self.cache.field(row, _SIDE).frame
        return {i: read_mask(row, n, frame, _SIDE) for i, n in enumerate((Layer.DISC, Layer.CUP)) if row.masks.get(n)}

    def _good(self, row: Labelled) -> _Scene:
        photograph = self.cache.field(row, _SIDE)
        scene = _Scene(photograph.pixels, _READABLE)
        if row.disc and row.fovea:
            return replace(
                scene, points={i: _unit(p, photograph.frame) * _SIDE for i, p in enumerate((row.disc, row.fovea))}
            )
        if found := self.model_labelled.get(str(row.path)):
            return replace(scene, points=dict(enumerate(np.array([found.disc, found.fovea]) * _SIDE)), trust=0.3)
        return scene

    def _scene(self, random: Generator) -> _Scene:
        kinds = [
            (0.17, self._with_landmarks, self.pointed),
            (0.11, self._with_outlines, self.outlined),
            (0.11, self._poor, self.poor),
            (0.11, self._any_of, self.passed),
            (0.08, self._no_fundus, self.good),
            (0.11, self._spoiled, self.good),
            (0.04, self._slightly_spoiled, self.good),
            (0.09, self._blotted, self.good),
            (0.04, self._wide, self.good),
            (0.03, self._several, self.good),
            (0.11, self._any_of, self.good),
        ]
        shares = np.array([share * bool(sets) for share, _, sets in kinds])
        _, make, sets = kinds[random.choice(len(kinds), p=shares / shares.sum())]
        return make(random, sets)

    def _any_of(self, random: Generator, sets: _Sets) -> _Scene:
        return _moved(random, self._good(_pick(random, sets)))

    def _with_landmarks(self, random: Generator, sets: _Sets) -> _Scene:
        scene = self._good(_pick(random, sets))
        return _moved(random, scene, far_from_disc=random.random() < 0.15)

    def _with_outlines(self, random: Generator, sets: _Sets) -> _Scene:
        index = int(random.integers(len(sets)))
        place = int(random.integers(len(sets[index])))
        return _moved(random, replace(self._good(sets[index][place]), masks=self._masks(index, place)))

    def _poor(self, random: Generator, sets: _Sets) -> _Scene:
        """EyeQ's readers reject only what cannot be read. Other labels are stricter, and so less sure."""
        row = _pick(random, sets)
        verdicts = _ONE_FIELD if row.gradable is False else _flawed(Flaw.HAZE)
        sureness = 1 if row.eyeq is not None else 0.75
        return _moved(random, _Scene(self.cache.field(row, _SIDE).pixels, verdicts | {POOR: sureness}))

    def _no_fundus(self, random: Generator, sets: _Sets) -> _Scene:
        return _Scene(augmentation.refocus(random, self._other(random)), {FUNDUS: 0, SEVERAL_FIELDS: 0})

    def _spoiled(self, random: Generator, sets: _Sets) -> _Scene:
        flaw, strength = (
            list(Flaw)[random.integers(len(Flaw))],
            random.triangular(flaws.UNREADABLE, flaws.UNREADABLE, 1),
        )
        return _Scene(flaws.spoil(random, self._any_of(random, sets).pixels, flaw, strength), _flawed(flaw))

    def _slightly_spoiled(self, random: Generator, sets: _Sets) -> _Scene:
        flaw, strength = list(Flaw)[random.integers(len(Flaw))], random.uniform(0, 0.15)
        return _Scene(flaws.spoil(random, self._any_of(random, sets).pixels, flaw, strength), _READABLE)

    def _blotted(self, random: Generator, sets: _Sets) -> _Scene:
        """The macula hidden; or only dimmed, or a place far from it hidden, which leaves it readable."""
        scene = self._any_of(random, sets)
        if not scene.points or np.abs(scene.points[1] / _SIDE - 0.5).max() > 0.35:
            return scene
        fovea, kind = scene.points[1], random.random()
        if kind < 0.6:
            radius = augmentation.log_uniform(random, 0.07, 0.25)
            centre = fovea + random.uniform(-0.35, 0.35, 2) * radius * _SIDE
            hidden = unfit_pictures.blot(random, scene.pixels, centre, radius, random.uniform(0.88, 1))
            return replace(scene, pixels=hidden, verdicts=_ONE_FIELD | {MACULA_HIDDEN: 1})
        if kind < 0.8:
            centre, opacity = fovea, random.uniform(0.05, 0.3)
        else:
            centre, opacity = fovea + _SIDE * random.uniform((-0.3, 0.3), (0.3, 0.45)) * random.choice([-1, 1]), 1
        return replace(
            scene, pixels=unfit_pictures.blot(random, scene.pixels, centre, random.uniform(0.03, 0.1), opacity)
        )

    def _wide(self, random: Generator, sets: _Sets) -> _Scene:
        wide = unfit_pictures.wide_field(random, augmentation.recolour(random, self._good(_pick(random, sets)).pixels))
        return _Scene(wide, _ONE_FIELD | {WIDE_FIELD: 1})

    def _several(self, random: Generator, sets: _Sets) -> _Scene:
        several = unfit_pictures.montage(random, lambda: self._good(_pick(random, sets)).pixels, _SIDE)
        return _Scene(augmentation.recolour(random, several), _ONE_FIELD | {SEVERAL_FIELDS: 1})

    def _other(self, random: Generator) -> Array:
        kind = random.random()
        if kind < 0.08 and self.others:
            pixels = self.cache.field(_pick(random, self.others), _SIDE).pixels
            return (
                pixels
                if kind < 0.04
                else cv2.applyColorMap(pixels, int(random.choice([cv2.COLORMAP_JET, cv2.COLORMAP_HOT])))
            )
        if kind < 0.16:
            return other_pictures.grey_fundus(random, self.cache.field(_pick(random, self.good), _SIDE).pixels)
        return other_pictures.draw(random, _SIDE)

    def __call__(self, random: Generator) -> Example:
        return _example(self._scene(random))


def _flawed(flaw: Flaw) -> dict[int, float]:
    return _ONE_FIELD | {POOR: 1} | {FLAWS.start + index: float(each is flaw) for index, each in enumerate(Flaw)}


def _moved(random: Generator, scene: _Scene, far_from_disc: bool = False) -> _Scene:
    """The scene through another camera: sometimes one with a narrower field, aimed elsewhere or at the disc."""
    middle = np.full(2, _SIDE / 2)
    zoom, aim = augmentation.log_uniform(random, 0.9, 1.1), middle
    if far_from_disc:
        zoom, heading = random.uniform(1.7, 2.6), middle - scene.points[0] + random.normal(0, _SIDE / 3, 2)
        aim = middle + heading / (np.hypot(*heading) + 1) * _SIDE * 0.5 * (1 - 1 / zoom)
    elif (scene.points or scene.masks) and random.random() < 0.45:
        zoom = random.uniform(1.05, 1.75) if scene.points else random.uniform(0.7, 1.3)
        heading = scene.points[0] - middle if scene.points and random.random() < 0.7 else random.normal(0, _SIDE, 2)
        aim = middle + heading / (np.hypot(*heading) + 1) * _SIDE * (
            0.04 + 0.5 * max(1 - 1 / zoom, 0)
        ) * random.uniform(0.5, 1.5)
    matrix = augmentation.placement(random, aim, middle, zoom, degrees=20)
    pixels = augmentation.warp(scene.pixels, matrix, _SIDE)
    lit = augmentation.lit_part(pixels)
    if random.random() < 0.9:
        lit = cv2.bitwise_and(lit, augmentation.aperture(random, _SIDE))
    if random.random() < 0.75:
        pixels = augmentation.recolour(random, pixels)
    pixels = cv2.copyTo(augmentation.refocus(random, pixels, noise=2), lit)
    points = {index: matrix @ (*point, 1) for index, point in scene.points.items()}
    masks = {index: augmentation.warp(mask, matrix, _SIDE) for index, mask in scene.masks.items()}
    return replace(scene, pixels=pixels, points=points, masks=masks)


def _example(scene: _Scene) -> Example:
    found = find_field(scene.pixels, SURVEY_SIDE)
    masks, mask_weights = np.zeros((2, 2, _MAP_SIDE, _MAP_SIDE), np.uint8)
    points, point_weights = np.full((2, 2), 0.5, np.float32), np.zeros(2, np.float32)
    verdicts = dict(scene.verdicts)
    for index, point in scene.points.items():
        points[index] = _unit((point[0], point[1]), found.frame)
        margin = depth_inside(found.outline, points[index].tolist())
        point_weights[index] = scene.trust * (margin > (0.07, 0.01)[index])
        if index == 0:  # a centre says where the disc surely is, and where it surely is not
            centre = np.rint(points[0] * _MAP_SIDE).astype(int).tolist()
            mask_weights[0] = round(128 * scene.trust)
            cv2.circle(mask_weights[0], centre, round(0.14 * _MAP_SIDE), (0,), -1)
            for plane in (masks[0], mask_weights[0]) if margin > 0.03 else ():
                cv2.circle(plane, centre, round(0.035 * _MAP_SIDE), (255,), -1)
        elif not 0 < margin < 0.04:
            verdicts[FOVEA_IN_VIEW] = float(margin > 0)
    for index, mask in scene.masks.items():
        masks[index], mask_weights[index] = resized(cut(mask, found.frame, SURVEY_SIDE), _MAP_SIDE), 255
    if not verdicts[FUNDUS]:
        mask_weights[:] = 40
    targets, weights = np.zeros((2, VERDICTS), np.float32)
    targets[list(verdicts)], weights[list(verdicts)] = list(verdicts.values()), 1
    return {
        "picture": survey_input(found.pixels, found.outline),
        "masks": masks,
        "mask_weights": mask_weights,
        "points": points,
        "point_weights": point_weights,
        "verdicts": targets,
        "verdict_weights": weights,
    }
