"""Patches that teach the detail network.

Lesion masks come from few photographs and one camera. So healthy eyes from every camera serve as negatives, and real
lesions are moved onto them, or the network would learn that only that camera shows disease. Vessel masks come from
sharp and mostly healthy eyes, so the part-trained network labels the vessels of all the others.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache as remembered
from functools import lru_cache
from itertools import chain, product

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array, Arrays, resized
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE
from retinaq.workers.enhancement.illumination import NEUTRAL, normalise
from retinaq.workers.labels import BRIGHT_LESIONS, LASER_SCARS, Labelled
from retinaq.workers.process_pool import in_threads
from retinaq.workers.segmentation.layers import DETAIL_LAYERS, LESIONS, present
from retinaq.workers.training import augmentation
from retinaq.workers.training.dust import Dust
from retinaq.workers.training.field_cache import FieldCache, read_mask
from retinaq.workers.training.fitting import Example

PATCH = 192
_HEALTHY_PER_SET = 170
_UNDRAWN_OF_A_KIND = 250
_LOOKS = 6  # cameras imitated for each photograph that has masks
_MODEL_LABELLED = "model-labelled vessels"
_MODEL_TRUST = 80  # of 255
_SUSPECTED = 90  # of 255
_HARD, _SOFT, _VESSELS = (DETAIL_LAYERS.index(n) for n in (Layer.HARD_EXUDATES, Layer.SOFT_EXUDATES, Layer.VESSELS))


@dataclass(frozen=True)
class _Drawing:
    masks: dict[str, Array]
    spots: list[Array]  # for each mask that has any, points to aim at: in every lesion, and more in a large one


class DetailExamples:
    def __init__(self, rows: Sequence[Labelled], cache: FieldCache) -> None:
        self.rows, self.cache, self.dust = rows, cache, Dust(rows, cache)
        self.lesions, self.bright, self.vessels, self.scars = (
            [index for index, row in enumerate(rows) if name in row.masks]
            for name in (Layer.HAEMORRHAGES, BRIGHT_LESIONS, Layer.VESSELS, LASER_SCARS)
        )
        healthy: dict[str, list[int]] = {}
        for index, row in enumerate(rows):
            if row.grade == 0 and row.gradable is not False and cache.sharp(row):
                healthy.setdefault(row.source, []).append(index)
        self.healthy = [members[:: -(-len(members) // _HEALTHY_PER_SET)] for members in healthy.values()]
        self.model_labelled: dict[int, Array] = {}  # vessel probabilities
        self.undrawn: list[int] = []  # sick eyes with no masks, which only a teacher can label
        self.suspects: dict[int, list[Array]] = {}  # points to aim at where nothing is drawn, by kind
        self._picture = lru_cache(1500)(self._enhance)
        self._drawing = lru_cache(400)(self._read_drawing)

    def whole_pictures(self, count: int = 16) -> list[Array]:
        return [self._picture(index, 0) for index in self.lesions[:count]]

    def label_vessels(self, find: Callable[[Array], Array]) -> Arrays:
        """The photographs whose vessels are not drawn, and the vessels that `find` sees in each in its own colours."""
        undrawn = sorted(set(self.lesions).union(self.bright, *self.healthy) - set(self.vessels))
        # One block: kept apart, each map would pin the network's freed memory around it.
        found = np.empty((len(undrawn), FIELD_SIDE, FIELD_SIDE), np.uint8)
        for place, layers in enumerate(in_threads(lambda index: find(self._enhance(index, 0)), undrawn)):
            found[place] = layers[_VESSELS]
        return {"photographs": np.array(undrawn), "vessels": found}

    def add_undrawn(self) -> None:
        """Some of each set and grade."""
        kinds = defaultdict(list)
        for index, row in enumerate(self.rows):
            if row.fundus and row.grade != 0 and not row.masks and row.gradable is not False and self.cache.sharp(row):
                kinds[row.source, row.grade].append(index)
        self.undrawn = [index for members in kinds.values() for index in members[:_UNDRAWN_OF_A_KIND]]

    def hold_every_picture(self) -> None:
        """Enhance them all now, at 3 MB each, or every process that draws patches would do so for itself."""
        self._picture, self._drawing = remembered(self._enhance), remembered(self._read_drawing)
        drawn = {*self.lesions, *self.bright, *self.vessels, *self.scars}
        looks = [(index, _only_look(index)) for index in chain(self.undrawn, *self.healthy)]
        list(in_threads(self._drawing, drawn))
        list(in_threads(lambda look: self._picture(*look), [*looks, *product(drawn, range(_LOOKS))]))

    def aim_at_suspects(self, find: Callable[[Array], Array]) -> None:
        """Little of an eye looks like a lesion, so random patches seldom show what does."""

        def aims(index: int) -> tuple[int, list[Array]]:
            picture = self._picture(index, _only_look(index))
            found = ((probability >= _SUSPECTED).astype(np.uint8) for probability in find(picture)[:_VESSELS])
            return index, [_darkest_blot(picture), *(_aims(mask) for mask in found if mask.any())]

        self.suspects = dict(in_threads(aims, chain(self.undrawn, *self.healthy)))

    def _enhance(self, index: int, look: int) -> Array:
        field = self.cache.field(self.rows[index], FIELD_SIDE)
        pixels = field.pixels
        if look:
            random = np.random.default_rng([index, look])
            pixels = augmentation.recolour(random, augmentation.add_smudges(random, self.dust(random, pixels, 200)))
            if random.random() < 0.3:
                pixels = augmentation.raise_local_contrast(random, pixels, field.mask(FIELD_SIDE))
            if look % 3 == 2:  # a camera of fewer pixels
                small = cv2.resize(pixels, (side := int(random.integers(512, 800)), side), interpolation=cv2.INTER_AREA)
                pixels = resized(augmentation.recompress(small, int(random.integers(75, 96))), FIELD_SIDE)
        return normalise(pixels, field.mask(FIELD_SIDE))

    def _read_drawing(self, index: int) -> _Drawing:
        row = self.rows[index]
        frame = self.cache.field(row, FIELD_SIDE).frame
        masks = {n: read_mask(row, n, frame, FIELD_SIDE) for n in row.masks if n not in (Layer.DISC, Layer.CUP)}
        return _Drawing(masks, [_aims(mask) for name, mask in masks.items() if name != Layer.VESSELS and mask.any()])

    def _patch(
        self, random: Generator, index: int, aim: float = 0.6, enlarged: float = 1
    ) -> tuple[Array, dict[str, Array]]:
        """A patch and its masks, near a lesion with probability `aim`."""
        drawing = self._drawing(index) if self.rows[index].masks else _Drawing({}, self.suspects.get(index, []))
        if drawing.spots and random.random() < aim:
            centre = (
                random.choice(drawing.spots[random.integers(len(drawing.spots))])
                + random.uniform(-60, 60, 2) / enlarged
            )
        else:
            angle = random.uniform(0, 2 * np.pi)
            centre = FIELD_SIDE * (0.5 + 0.48 * np.sqrt(random.random()) * np.array([np.cos(angle), np.sin(angle)]))
        matrix = augmentation.placement(
            random, centre, np.full(2, PATCH / 2), enlarged * augmentation.log_uniform(random, 0.8, 1.25)
        )
        picture = self._picture(index, int(random.integers(_LOOKS)) if drawing.masks else _only_look(index))
        masks = {name: augmentation.warp(mask, matrix, PATCH) for name, mask in drawing.masks.items()}
        if index in self.model_labelled:
            masks[_MODEL_LABELLED] = augmentation.warp(self.model_labelled[index], matrix, PATCH)
        return augmentation.warp(picture, matrix, PATCH, NEUTRAL), masks

    def __call__(self, random: Generator) -> Example:
        if self.undrawn and random.random() < 0.45:
            picture, masks = self._patch(random, self.undrawn[random.integers(len(self.undrawn))], aim=0.8)
            return {"picture": augmentation.vary_enhanced(random, picture), **_lesson(masks)}
        kind = random.random()
        if kind < 0.48:
            drawn = self.bright if kind < 0.06 else self.scars if kind < 0.1 else self.lesions
            picture, masks = self._patch(random, int(random.choice(drawn or self.lesions)))
            return {"picture": augmentation.vary_enhanced(random, picture), **_lesson(masks)}
        healthy = kind >= 0.65
        picture, masks = self._patch(
            random, int(random.choice(self.healthy[random.integers(len(self.healthy))] if healthy else self.vessels))
        )
        if healthy:
            masks |= dict.fromkeys(LESIONS, np.zeros((PATCH, PATCH), np.uint8))
        if random.random() < (0.4 if healthy else 0.25):
            picture, lesions = self._with_lesions(random, picture)
            masks |= lesions if healthy else {}
        elif random.random() < 0.25:  # or blurred vessels pass for haemorrhages
            picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(1, 3))
        return {"picture": augmentation.vary_enhanced(random, picture), **_lesson(masks)}

    def _with_lesions(self, random: Generator, host: Array) -> tuple[Array, dict[str, Array]]:
        """Another patch's lesions laid on this one. Few drawn haemorrhages are large, so some are enlarged."""
        large = random.random() < 0.25
        enlarged, strength = (
            (random.uniform(1.5, 3), random.uniform(0.9, 1.8)) if large else (1, random.uniform(0.7, 1.1))
        )
        donor, drawing = self._patch(random, int(random.choice(self.lesions)), aim=1, enlarged=enlarged)
        kinds = (Layer.HAEMORRHAGES,) if large else LESIONS
        lesions: dict[str, Array] = {layer: drawing[layer] for layer in kinds if layer in drawing}
        return _transplant(donor, lesions, host, strength), lesions


def _only_look(index: int) -> int:
    """An eye with no masks is seen through one camera: its own, a dusty one, or a dusty one of few pixels."""
    return index % 3


def _darkest_blot(picture: Array) -> Array:
    """In a healthy eye that is the fovea, which can pass for a haemorrhage."""
    margin = FIELD_SIDE // 4
    middle = cv2.blur(picture[margin:-margin, margin:-margin, 1], (31, 31))
    return np.array([cv2.minMaxLoc(middle)[2]]) + margin


def _aims(mask: Array) -> Array:
    centres = cv2.connectedComponentsWithStats(mask)[3][1:]
    return np.vstack([centres, np.argwhere(mask)[::150, ::-1]])


def _transplant(donor: Array, masks: dict[str, Array], host: Array, strength: float) -> Array:
    """Add to `host` what the donor's lesions add to the retina around them."""
    lesions = cv2.dilate(np.maximum.reduce(list(masks.values())), np.ones((3, 3), np.uint8)).astype(np.float32) / 255
    around = resized(1 - lesions, 48) + 1e-3
    background: Array = cv2.blur(resized(donor, 48) * around[..., None], (9, 9)) / cv2.blur(around, (9, 9))[..., None]
    difference = donor - cv2.resize(background, (PATCH, PATCH))
    share = cv2.merge([cv2.GaussianBlur(lesions, (5, 5), 1) * strength] * 3)
    return cv2.add(host, difference * share, dtype=cv2.CV_8U)


def _lesson(masks: dict[str, Array]) -> Example:
    """Each layer's target, and how far each pixel's label is to be trusted."""
    targets, weights = np.zeros((2, len(DETAIL_LAYERS), PATCH, PATCH), np.uint8)
    for name, mask in masks.items():
        if name == _MODEL_LABELLED:
            continue
        if name == LASER_SCARS:  # a scar is no lesion, and nothing is known of the rest
            weights[:_VESSELS] = mask
            continue
        if name == BRIGHT_LESIONS:  # loosely drawn, and not told apart: sure only of where there is none
            targets[_HARD] = mask
            weights[_SOFT] = 255 - cv2.dilate(mask, np.ones((7, 7), np.uint8))
            weights[_HARD] = np.maximum(weights[_SOFT] // 2, mask // 5)
            continue
        layer = DETAIL_LAYERS.index(Layer(name))
        targets[layer], weights[layer] = mask, 255
    if Layer.VESSELS in masks:  # a vessel is no lesion
        weights[:_VESSELS] = np.maximum(weights[:_VESSELS], targets[_VESSELS] // 2)
    elif _MODEL_LABELLED in masks:  # a lesion is no vessel, and a faint vessel that the model missed is left open
        found = cv2.subtract(masks[_MODEL_LABELLED], targets.max(axis=0))
        targets[_VESSELS] = 255 * present(found)
        weights[_VESSELS] = ((found < 20) | (found > 190)) * np.uint8(_MODEL_TRUST)
    return {"targets": targets, "weights": weights}
