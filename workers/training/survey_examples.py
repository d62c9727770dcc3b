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
from retinaq.workers.enhancement.field_of_view import cut, find_field
from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.labels import Labelled
from retinaq.workers.segmentation.survey import (
    FLAWS,
    FOVEA_IN_VIEW,
    FUNDUS,
    POOR,
    SURVEY_SIDE,
    Flaw,
    Landmarks,
    survey_input,
)
from retinaq.workers.training import augmentation, flaws, other_pictures
from retinaq.workers.training.field_cache import FieldCache, read_mask
from retinaq.workers.training.fitting import Example

_SIDE = GRADER_SIDE  # the size that is cached already
_MAP_SIDE = SURVEY_SIDE // 2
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


def _by_set(rows: Sequence[Labelled]) -> list[list[Labelled]]:
    return [[row for row in rows if row.source == source] for source in sorted({row.source for row in rows})]


def _pick(random: Generator, sets: list[list[Labelled]]) -> Labelled:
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
        scene = _Scene(photograph.pixels, {FUNDUS: 1, POOR: 0})
        if row.disc and row.fovea:
            return replace(
                scene, points={i: _unit(p, photograph.frame) * _SIDE for i, p in enumerate((row.disc, row.fovea))}
            )
        if found := self.model_labelled.get(str(row.path)):
            return replace(scene, points=dict(enumerate(np.array([found.disc, found.fovea]) * _SIDE)), trust=0.3)
        return scene

    def _scene(self, random: Generator) -> _Scene:
        kind = random.random()
        if kind < 0.26 and self.pointed:
            return _moved(random, self._good(_pick(random, self.pointed)))
        if kind < 0.42 and self.outlined:
            index = int(random.integers(len(self.outlined)))
            place = int(random.integers(len(self.outlined[index])))
            return _moved(random, replace(self._good(self.outlined[index][place]), masks=self._masks(index, place)))
        if 0.42 <= kind < 0.46 and self.poor:
            row = _pick(random, self.poor)
            verdicts = {FUNDUS: 1, POOR: 1.0} if row.gradable is False else {**_flawed(Flaw.HAZE), POOR: 0.75}
            return _moved(random, _Scene(self.cache.field(row, _SIDE).pixels, verdicts))
        if 0.46 <= kind < 0.58:
            return _Scene(augmentation.refocus(random, self._other(random)), {FUNDUS: 0})
        scene = _moved(random, self._good(_pick(random, self.good)))
        flaw = list(Flaw)[random.integers(len(Flaw))]
        if 0.58 <= kind < 0.74:
            return _Scene(
                flaws.spoil(random, scene.pixels, flaw, random.triangular(flaws.UNREADABLE, flaws.UNREADABLE, 1)),
                _flawed(flaw),
            )
        if 0.74 <= kind < 0.79:
            return _Scene(flaws.spoil(random, scene.pixels, flaw, random.uniform(0, 0.15)), {FUNDUS: 1, POOR: 0})
        return scene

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
    return {FUNDUS: 1, POOR: 1} | {FLAWS.start + index: float(each is flaw) for index, each in enumerate(Flaw)}


def _moved(random: Generator, scene: _Scene) -> _Scene:
    """The scene through another camera: sometimes one with a narrower field, aimed elsewhere or at the disc."""
    middle = np.full(2, _SIDE / 2)
    zoom, aim = augmentation.log_uniform(random, 0.9, 1.1), middle
    if (scene.points or scene.masks) and random.random() < 0.45:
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
        margin = cv2.pointPolygonTest(found.outline.astype(np.float32), points[index].tolist(), measureDist=True)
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
    targets, weights = np.zeros((2, FLAWS.stop), np.float32)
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
