"""The grading network, and the examples that teach it."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from retinaq.shared.domain import OtherDisease
from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.illumination import normalise
from retinaq.workers.grading.outputs import DME, GRADE, GRADER_SIDE, OTHER, OUTPUTS
from retinaq.workers.labels import Labelled
from retinaq.workers.segmentation.survey import Flaw
from retinaq.workers.training import augmentation, flaws
from retinaq.workers.training.dust import Dust
from retinaq.workers.training.field_cache import FieldCache
from retinaq.workers.training.fitting import Example, TrainableNetwork, centred, weighted_cross_entropy
from retinaq.workers.training.lessons import lesson
from retinaq.workers.training.mobilenet import CHANNELS, MobileNet

FINE_CHANNELS = 128
_SEE_THROUGH = Flaw.BLUR, Flaw.DARK, Flaw.OVEREXPOSED, Flaw.HAZE


class Grader(TrainableNetwork):
    """Picture to embedding. `head` reads the outputs from it."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = MobileNet()
        self.fine = _widen(CHANNELS[3], FINE_CHANNELS)
        self.coarse = _widen(CHANNELS[4], 384)
        self.head = nn.Linear(2 * (FINE_CHANNELS + 384), OUTPUTS)
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, -1.5)

    def forward(self, pictures: Tensor) -> Tensor:
        return pooled(self.maps(pictures))

    def maps(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """At strides 16 and 32."""
        *_, fine, coarse = self.encoder(centred(pictures))
        return self.fine(fine).float(), self.coarse(coarse).float()

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        embedding = nn.functional.dropout(self(batch["picture"]), 0.2)
        return output_loss(self.head(embedding), batch["targets"], batch["weights"])


def pooled(maps: Sequence[Tensor]) -> Tensor:
    """The mean says how much there is; the maximum keeps one small lesion from being averaged away."""
    return torch.cat([part for m in maps for part in (m.mean((2, 3)), m.flatten(2).max(2).values / 4)], dim=1)


def output_loss(outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """For the grade, DME and other disease."""
    losses = weighted_cross_entropy(outputs, targets, weights).mean(0)
    return torch.stack([losses[GRADE].sum(), losses[DME].sum(), losses[OTHER].sum()])


def _widen(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class GraderExamples:
    """Draws small sets and rare labels more often than their share, and each as another camera might show it."""

    def __init__(self, rows: Sequence[Labelled], cache: FieldCache) -> None:
        self.cache, self.dust = cache, Dust(rows, cache)
        telling = {row.source for row in rows if any(row.names(disease) for disease in OtherDisease)}
        lessons = [
            (row, *lesson(row, row.source in telling)) for row in rows if row.fundus and row.gradable is not False
        ]
        self.lessons = [(row, targets, weights) for row, targets, weights in lessons if weights.any()]
        self.chances = self._chances([row for row, _, _ in self.lessons])

    def _chances(self, rows: Sequence[Labelled]) -> Array:
        def kind(row: Labelled) -> object:
            return row.grade if row.grade is not None else next((d for d in OtherDisease if row.names(d)), "")

        kinds = Counter((row.source, kind(row)) for row in rows)
        chances = np.array([kinds[row.source, kind(row)] ** -0.45 * (0.4 if row.grade is None else 1) for row in rows])
        sources = np.array([row.source for row in rows])
        for source in set(sources):
            members = np.flatnonzero(sources == source).tolist()
            sharp = np.mean([self.cache.sharp(rows[member]) for member in members]) > 0.5
            grades = len({rows[member].grade for member in members} - {None})
            share = len(members) ** 0.5 * (1 if sharp else 0.3) * max(grades, 1)
            chances[members] *= share / chances[members].sum()
        return np.asarray(chances / chances.sum())

    def __call__(self, random: np.random.Generator) -> Example:
        row, labels = self.choose(random)
        return {"picture": self.through_another_camera(random, *self.turned(random, row)), **labels}

    def choose(self, random: np.random.Generator) -> tuple[Labelled, Example]:
        row, targets, weights = self.lessons[random.choice(len(self.lessons), p=self.chances)]
        return row, {"targets": targets, "weights": weights}

    def turned(self, random: np.random.Generator, row: Labelled) -> tuple[Array, Array]:
        """The field in its own colours, and its mask."""
        side = GRADER_SIDE
        field = self.cache.field(row, side)
        centre = np.full(2, side / 2)
        zoom = augmentation.log_uniform(random, 0.9, 1.15)
        matrix = augmentation.placement(random, centre, centre + random.normal(0, 8, 2), zoom)
        mask = cv2.bitwise_and(augmentation.warp(field.mask(side), matrix, side), augmentation.aperture(random, side))
        return augmentation.warp(field.pixels, matrix, side), cv2.threshold(mask, 254, 255, cv2.THRESH_BINARY)[1]

    def through_another_camera(self, random: np.random.Generator, pixels: Array, mask: Array) -> Array:
        """Enhanced, as the networks take it."""
        if random.random() < 0.45:
            pixels = self.dust(random, pixels)
        if random.random() < 0.15:
            pixels = augmentation.add_smudges(random, pixels)
        if random.random() < 0.85:
            pixels = augmentation.recolour(random, pixels)
        if random.random() < 0.08:  # a flaw too mild to set the photograph aside must not hide the disease
            pixels = flaws.spoil(
                random, pixels, _SEE_THROUGH[random.integers(len(_SEE_THROUGH))], random.uniform(0, 0.35)
            )
        return normalise(augmentation.refocus(random, pixels), mask)
