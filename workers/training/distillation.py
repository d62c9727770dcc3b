"""Teach the served networks to answer as the teacher does, which it can on any picture, labelled or not."""

from pathlib import Path
from typing import Self

import torch
from numpy.random import Generator
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from retinaq.workers.enhancement.illumination import normalise
from retinaq.workers.grading.outputs import GRADE
from retinaq.workers.segmentation.layers import LESIONS
from retinaq.workers.training.detail import DICE_SMOOTHING, Detail, mask_entropy
from retinaq.workers.training.fitting import Example, TrainableNetwork, weighted_cross_entropy
from retinaq.workers.training.grader import FINE_CHANNELS, Grader, GraderExamples, output_loss, pooled
from retinaq.workers.training.teacher import Teacher

_TEMPERATURE = 2  # thresholds lie at low probabilities, and softening makes those count
_BESIDE_THE_GRADE = 0.4  # the weight of DME and other disease
_LABEL_WEIGHT = 0.5
_CELL_WEIGHT = 12


class _Pupil(TrainableNetwork):
    def __init__(self, teacher: Path) -> None:
        super().__init__()
        self.teacher = Teacher().requires_grad_(False)
        self.teacher.load_state_dict(load_file(teacher))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self


class GraderPupil(_Pupil):
    """It learns the teacher's outputs, and where the teacher sees lesions.

    The teacher sees each photograph clean, and the grader through a dusty, foreign camera. Half of the pictures are
    made of two eyes, since the teacher has learned the labels of the real ones by heart.
    """

    def __init__(self, grader: Grader, teacher: Path) -> None:
        super().__init__(teacher)
        self.grader = grader.requires_grad_(True)
        self.cells = nn.Conv2d(FINE_CHANNELS, len(LESIONS), 1)
        nn.init.constant_(self.cells.bias, -4.5)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        picture, clean = made_of_two(batch["picture"], batch["clean"])
        with torch.no_grad():
            answers, lesions = self.teacher(clean)
        maps = self.grader.maps(picture)
        outputs = self.grader.head(pooled(maps)).float()
        weights = torch.full_like(answers, _BESIDE_THE_GRADE)
        weights[:, GRADE] = 1
        imitated = output_loss(outputs / _TEMPERATURE, (answers / _TEMPERATURE).sigmoid(), weights * _TEMPERATURE**2)
        whole = slice(len(outputs) // 2, None)
        labelled = output_loss(outputs[whole], batch["targets"][whole], batch["weights"][whole]).sum()
        placed = weighted_cross_entropy(self.cells(maps[0]), lesions.sigmoid(), lesions.new_ones(())).mean()
        return torch.cat([imitated, torch.stack([_LABEL_WEIGHT * labelled, _CELL_WEIGHT * len(LESIONS) * placed])])


def made_of_two(*views: Tensor) -> list[Tensor]:
    """In the first half of a batch, random regions come from the second half: the same regions in every view."""
    half, side = len(views[0]) // 2, views[0].shape[1]
    relief = functional.interpolate(torch.randn(half, 1, 4, 4, device=views[0].device), side, mode="bilinear")
    share = (12 * relief.float()).sigmoid().permute(0, 2, 3, 1)
    return [torch.cat([view[:half].float().lerp(view[-half:].float(), share), view[half:].float()]) for view in views]


def both_views(examples: GraderExamples, random: Generator) -> Example:
    row, labels = examples.choose(random)
    turned = examples.turned(random, row)
    return {"picture": examples.through_another_camera(random, *turned), "clean": normalise(*turned), **labels}


class DetailPupil(_Pupil):
    """It learns the masks as far as they are trusted, and the teacher's maps for the rest."""

    def __init__(self, detail: Detail, teacher: Path) -> None:
        super().__init__(teacher)
        self.detail = detail

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        with torch.no_grad():
            seen = self.teacher.layers(batch["picture"]).float().sigmoid()
        targets = seen.lerp(batch["targets"] / 255, batch["weights"] / 255)
        logits = self.detail.layers(batch["picture"]).float()
        found = logits.sigmoid()
        # On sure targets this is the Dice loss. Unlike that, it does not push doubtful ones to either end.
        apart = (found - targets).abs().sum((0, 2, 3)) / ((found + targets).sum((0, 2, 3)) + DICE_SMOOTHING)
        return mask_entropy(logits, targets, targets.new_ones(())) + apart
