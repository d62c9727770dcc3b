"""Teach the detail network from whole-picture grades, which are a hundred times as plentiful as masks.

A photograph becomes a bag of small tiles, cut around what the network most nearly takes for lesions there. The grade
says how much a bag should hold, and not which tiles: that is multiple-instance learning. All that the rest of the
photograph could add is fainter than those, so a bag teaches what the whole would, in a twentieth of the time.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.shared.domain import Grade, OtherDisease
from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, outline_mask
from retinaq.workers.enhancement.illumination import NEUTRAL
from retinaq.workers.labels import Labelled
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import LESIONS, confine
from retinaq.workers.training import augmentation
from retinaq.workers.training.field_cache import FieldCache
from retinaq.workers.training.fitting import Example
from retinaq.workers.training.lessons import grade_lesson

TILE = 64
LEVELS = 2  # "grade above 0" and "grade above 1": a bag is too small to tell the higher ones
_RED, _BRIGHT = 8, 4  # tiles in a bag
_KEPT = 96  # the side of a tile as it is kept, with room to turn it
_MOST_OF_A_KIND = 800
_MOST_UNGRADED = 450


def shows_its_lesions(row: Labelled, cache: FieldCache) -> bool:
    """Treated eyes do not count, or their scars would be learned as lesions."""
    treated = row.grade == Grade.PDR or row.names(OtherDisease.LASER_SCARS)
    return row.gradable is not False and not treated and cache.sharp(row)


def choose_rows(rows: Sequence[Labelled], cache: FieldCache) -> list[Labelled]:
    kinds = defaultdict(list)
    for row in rows:
        if grade_lesson(row)[1][:LEVELS].any() and shows_its_lesions(row, cache):
            kinds[row.source, row.grade].append(row)
    return [
        row
        for (_, grade), members in kinds.items()
        for row in members[: _MOST_UNGRADED if grade is None else _MOST_OF_A_KIND]
    ]


def cut_candidates(pipeline: Pipeline, row: Labelled) -> Array:
    """Tiles of the enhanced picture, around its likeliest red lesions and then its likeliest bright ones."""
    enhanced, _ = pipeline.enhance(row.path.read_bytes())
    disc = Anatomy.seen_by(pipeline.models.survey, enhanced.for_survey, enhanced.outline).disc(FIELD_SIDE)
    layers = confine(pipeline.models.find_layers(enhanced.for_detail), outline_mask(enhanced.outline, FIELD_SIDE), disc)
    dots, blots, hard, soft = (layers[layer] for layer in LESIONS)
    places = _peaks(cv2.max(dots, blots), _RED) + _peaks(cv2.max(hard, soft), _BRIGHT)
    margins = _KEPT // 2, _KEPT // 2
    padded = np.pad(enhanced.for_detail, (margins, margins, (0, 0)), constant_values=NEUTRAL)
    return np.stack([padded[y : y + _KEPT, x : x + _KEPT] for x, y in places])


def _peaks(probability: Array, count: int) -> list[tuple[int, int]]:
    """The highest points that are too far apart to be one spot. With nothing left, the corner, which is blank."""
    remaining, places = probability.copy(), []
    for _ in range(count):
        x, y = cv2.minMaxLoc(remaining)[3]
        cv2.circle(remaining, (x, y), TILE * 2 // 3, (0,), -1)
        places.append((x, y))
    return places


class Bags:
    """Draws small sets and rare grades more often than their share."""

    def __init__(self, rows: Sequence[Labelled], tiles: Array) -> None:
        self.rows, self.tiles = rows, tiles
        kinds = Counter((row.source, row.grade) for row in rows)
        plain = np.array([row.grade == Grade.SEVERE_NPDR or row.grade is None for row in rows])
        chances = np.array([kinds[row.source, row.grade] ** -0.35 for row in rows]) * np.where(plain, 0.5, 1)
        self.chances = chances / chances.sum()

    def __call__(self, random: Generator) -> Example:
        index = random.choice(len(self.rows), p=self.chances)
        zoom, middle = augmentation.log_uniform(random, 0.92, 1.25), np.full(2, _KEPT / 2)
        turned = [
            augmentation.warp(
                tile, augmentation.placement(random, middle, random.uniform(-2, 2, 2) + TILE / 2, zoom), TILE, NEUTRAL
            )
            for tile in self.tiles[index]
        ]
        tiles = augmentation.vary_enhanced(random, np.vstack(turned)).reshape(-1, TILE, TILE, 3)
        targets, weights = grade_lesson(self.rows[index])
        return {"tiles": tiles, "grade_targets": targets[:LEVELS], "grade_weights": weights[:LEVELS]}
