"""Bags of tiles that teach the magnifier: a photograph's suspects and some dust, as another camera would show them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.shared.domain import Grade, Layer
from retinaq.workers.arrays import Array, resized
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, outline_mask
from retinaq.workers.enhancement.illumination import NEUTRAL, normalise
from retinaq.workers.grading.gradability import FEWEST_PIXELS
from retinaq.workers.labels import BRIGHT_LESIONS, LASER_SCARS, Labelled
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import LESIONS, confine
from retinaq.workers.segmentation.suspects import COLOURS, TILE, find_suspects
from retinaq.workers.training import augmentation
from retinaq.workers.training.dust import Dust, lay_speck
from retinaq.workers.training.field_cache import FieldCache, read_mask
from retinaq.workers.training.fitting import Example
from retinaq.workers.training.lessons import grade_lesson, only_looks_like_retinopathy

MASKS = (*LESIONS, BRIGHT_LESIONS, LASER_SCARS)
_TILES = 12  # in a bag
_FAINTEST = 20  # lower than in service, since the detail network suspects less in the photographs that taught it
_SMALL_SIDE = FIELD_SIDE // 2
_SPECKS_A_TILE = 2  # that a dusty tile stands for
_GRADE_SHARES: dict[int | None, float] = {0: 1.2, 1: 1.3, 2: 1.2, 3: 0.6, 4: 0.6, None: 0.3}
_SCARCE_SHARE = 2.5


def choose_rows(rows: Sequence[Labelled], cache: FieldCache) -> list[Labelled]:
    return [
        row
        for row in rows
        if (grade_lesson(row)[1].any() or row.masks.keys() & MASKS)
        and row.gradable is not False
        and cache.frame(row).side >= FEWEST_PIXELS
    ]


def suspects_of(pipeline: Pipeline, row: Labelled) -> Array:
    """The photograph's table of suspects, filled up with rows of zeros."""
    enhanced, _ = pipeline.enhance(row.path.read_bytes())
    disc = Anatomy.seen_by(pipeline.models.survey, enhanced.for_survey, enhanced.outline).disc(FIELD_SIDE)
    layers = confine(pipeline.models.find_layers(enhanced.for_detail), outline_mask(enhanced.outline, FIELD_SIDE), disc)
    suspects = np.vstack([find_suspects(layers, colour, _FAINTEST) for colour in COLOURS])
    room = sum(colour.most for colour in COLOURS) - len(suspects)
    return np.pad(suspects[np.argsort(-suspects[:, 2], kind="stable")], ((0, room), (0, 0)))


class MagnifierExamples:
    """Draws small sets, rare grades and drawn lesions more often than their share."""

    def __init__(self, rows: Sequence[Labelled], suspects: Array, cache: FieldCache) -> None:
        self.rows, self.suspects, self.cache, self.dust = rows, suspects, cache, Dust(rows, cache)
        kinds = Counter((row.source, row.grade) for row in rows)
        chances = np.array(
            [kinds[row.source, row.grade] ** -0.4 * _share(row) * (1 if cache.sharp(row) else 0.35) for row in rows]
        )
        self.chances = chances / chances.sum()
        self._masks = lru_cache(400)(self._read_masks)

    def __call__(self, random: Generator) -> Example:
        index = int(random.choice(len(self.rows), p=self.chances))
        row, suspects = self.rows[index], self.suspects[index][self.suspects[index][:, 2] > 0]
        room = _TILES - (int(random.integers(2, 5)) if random.random() < 0.6 else 0)
        chosen, stands_for = _some_of(random, suspects, room)
        spare = _anywhere(random, _TILES - len(chosen))
        beside = chosen + random.uniform(-28, 28, chosen.shape)
        specks = np.vstack([spare[random.random(len(spare)) < 0.85], beside[random.random(len(beside)) < 0.1]])
        places = np.vstack([chosen, spare])
        tile_targets, tile_weights = self._tile_lesson(index, places, suspects)
        grade_targets, grade_weights = grade_lesson(row)
        return {
            "tiles": self._tiles(random, row, places, specks),
            "stands_for": np.append(stands_for, [_SPECKS_A_TILE] * len(spare)).astype(np.float32),
            "tile_targets": tile_targets,
            "tile_weights": tile_weights,
            "grade_targets": grade_targets,
            "grade_weights": grade_weights,
        }

    def _tiles(self, random: Generator, row: Labelled, places: Array, specks: Array) -> Array:
        """A large photograph is shown, half of the time, as a camera of few pixels would take it."""
        large = self.cache.frame(row).side >= 0.8 * FIELD_SIDE and random.random() < 0.55
        side = FIELD_SIDE if large else _SMALL_SIDE
        field, scale = self.cache.field(row, side), side / FIELD_SIDE
        pixels, mask = field.pixels, field.mask(side)
        for place in specks:
            lay_speck(pixels, self.dust.speck(random), place / FIELD_SIDE)
        if random.random() < 0.8:
            pixels = augmentation.recolour(random, pixels)
        if not large:
            if random.random() < 0.2:
                pixels = augmentation.raise_local_contrast(random, pixels, mask)
            if random.random() < 0.7:  # gently, or the few small lesions behind a grade are wiped out
                pixels = augmentation.refocus(random, pixels, noise=2.5, lowest_quality=78)
        enhanced, zoom = normalise(pixels, mask), augmentation.log_uniform(random, 0.85, 1.25) / scale
        placements = (
            augmentation.placement(random, (place + 0.5) * scale - 0.5, TILE / 2 + random.uniform(-4, 4, 2), zoom)
            for place in places
        )
        how = cv2.INTER_LINEAR if large else cv2.INTER_CUBIC
        tiles = np.vstack([augmentation.warp(enhanced, matrix, TILE, NEUTRAL, how) for matrix in placements])
        return (augmentation.vary_enhanced(random, tiles) if large else tiles).reshape(-1, TILE, TILE, 3)

    def _tile_lesson(self, index: int, places: Array, suspects: Array) -> tuple[Array, Array]:
        """Which lesions each tile shows, and how far that is known."""
        targets, weights = np.zeros((2, len(places), len(LESIONS)), np.float32)
        if self.rows[index].grade == Grade.NO_DR:
            weights[:] = 0.25
        elif self.rows[index].grade == Grade.MILD_NPDR or only_looks_like_retinopathy(self.rows[index]):
            weights[:, 1:] = 0.2  # it has microaneurysms at most
        weights[np.linalg.norm(places[:, None] - suspects[:, :2], axis=2).min(axis=1, initial=np.inf) > TILE] = 1
        x, y = (places / 2).astype(int).T
        for name, distances in self._masks(index).items() if self.rows[index].masks else ():
            central, absent = distances[y, x] <= TILE / 3, distances[y, x] > TILE * 5 / 6
            if name == LASER_SCARS:
                weights[central] = 0.5
            elif name == BRIGHT_LESIONS:  # loosely drawn: sure only of where there is none
                weights[absent, 2:] = 0.5
            else:
                lesion = LESIONS.index(Layer(name))
                targets[:, lesion], weights[:, lesion] = central, central | absent
        return targets, weights

    def _read_masks(self, index: int) -> dict[str, Array]:
        """For each mask, at half size: how many pixels of the field each place is from what is drawn, up to 255."""
        row, distances = self.rows[index], {}
        for name in row.masks.keys() & MASKS:
            drawn = resized(read_mask(row, name, self.cache.field(row, FIELD_SIDE).frame, FIELD_SIDE), _SMALL_SIDE)
            away = cv2.distanceTransform((drawn <= 60).astype(np.uint8), cv2.DIST_C, cv2.DIST_MASK_3)
            distances[name] = (2 * np.minimum(away, 127)).astype(np.uint8)
        return dict(sorted(distances.items()))


def _share(row: Labelled) -> float:
    """Drawn lesions are scarce, and so are drusen, which pass for exudates."""
    scarce = Layer.HAEMORRHAGES in row.masks or any("drusen" in finding for finding in row.findings)
    return _SCARCE_SHARE if scarce else _GRADE_SHARES[row.grade]


def _some_of(random: Generator, suspects: Array, room: int) -> tuple[Array, Array]:
    """The places of the likeliest suspects and of a sample of the rest, and how many suspects each stands for."""
    if len(suspects) <= room:
        return suspects[:, :2], np.ones(len(suspects))
    first, rest = suspects[: room // 2], suspects[room // 2 :]
    chances = rest[:, 2] + 20.0
    sample = random.choice(rest, room - len(first), replace=False, p=chances / chances.sum())
    each = (rest[:, 2].sum() / sample[:, 2].sum()) ** 0.7
    return np.vstack([first, sample])[:, :2], np.repeat([1, each], [len(first), len(sample)])


def _anywhere(random: Generator, count: int) -> Array:
    """Places inside a field, even one that is clipped above and below."""
    angles, distances = random.uniform(0, 2 * np.pi, count), np.sqrt(random.random((count, 1)))
    return np.asarray(FIELD_SIDE * (0.5 + distances * np.column_stack([0.46 * np.cos(angles), 0.41 * np.sin(angles)])))
