"""The network that finds lesions and vessels at full resolution: a U-Net of plain convolutions."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from retinaq.workers.arrays import Array
from retinaq.workers.segmentation.layers import DETAIL_LAYERS
from retinaq.workers.training.detail_examples import DetailExamples
from retinaq.workers.training.fitting import Schedule, TrainableNetwork, centred, fit, weighted_cross_entropy

_WIDTHS = (16, 32, 48, 80, 112)  # at strides 2 to 32; multiples of 16 fill a vector register


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Merge(nn.Module):
    """One step up a U-Net: enlarge the coarser map, add the finer one, and mix them."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = convolution(coarse, fine, 1)
        self.mix = convolution(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        merged: Tensor = self.mix(nn.functional.interpolate(self.narrow(coarse), scale_factor=2.0) + fine)
        return merged


def dice_loss(logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> Tensor:
    """One minus the soft Dice score of each layer, over the whole batch."""
    found = logits.float().sigmoid() * weights
    overlap = (found * targets).sum((0, 2, 3))
    return 1 - (2 * overlap + smoothing) / ((found + targets * weights).sum((0, 2, 3)) + smoothing)


class Detail(TrainableNetwork):
    """Enhanced picture to logits at half size, with four channels a layer: one for each pixel of a 2x2 block."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(
                convolution(inputs, width, 4 if inputs == 3 else 3, 2),
                *(convolution(width, width) for _ in range(1 if width < 48 else 2)),
            )
            for inputs, width in zip((3, *_WIDTHS), _WIDTHS, strict=False)
        )
        self.up = nn.ModuleList(
            Merge(coarse, fine) for coarse, fine in zip(_WIDTHS[:0:-1], _WIDTHS[-2::-1], strict=True)
        )
        self.head = nn.Conv2d(2 * _WIDTHS[0], 4 * len(DETAIL_LAYERS), 1)
        nn.init.constant_(self.head.bias, -4.5)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.logits(centred(pictures))

    def logits(self, inputs: Tensor) -> Tensor:
        maps = [inputs]
        for level in self.down:
            maps.append(level(maps[-1]))
        x = maps[-1]
        for merge, fine in zip(self.up, maps[-2:0:-1], strict=True):
            x = merge(x, fine)
        logits: Tensor = self.head(torch.cat([x, maps[1]], dim=1))
        return logits

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        logits = nn.functional.pixel_shuffle(self(batch["picture"]).contiguous(), 2)
        targets, weights = batch["targets"] / 255, batch["weights"] / 255
        entropy = weighted_cross_entropy(logits, targets, weights).mean((0, 2, 3))
        return entropy * torch.tensor([20, 8, 8, 8, 8]) + dice_loss(logits, targets, weights, 30)


def _find(network: Detail, picture: Array) -> Array:
    """Each layer's 8-bit probability."""
    with torch.inference_mode():
        logits = nn.functional.pixel_shuffle(network(torch.from_numpy(picture[None])), 2)
    return np.asarray((255 * logits[0].sigmoid()).byte())


def train_detail(network: Detail, examples: DetailExamples, schedule: Schedule, checkpoint: Path) -> None:
    """A quarter of the way in, the network labels the vessels of the photographs that have none drawn.

    After the schedule comes a short one, aimed at what the network then takes for lesions in healthy eyes.
    """
    find = partial(_find, network)
    fit(network, examples, schedule, checkpoint, until=schedule.steps // 4)
    saved = checkpoint.with_name("model-labelled-vessels.npz")
    if not saved.exists():
        photographs, vessels = examples.label_vessels(find)
        np.savez(unfinished := saved.with_stem("unfinished"), photographs=photographs, vessels=vessels)
        unfinished.replace(saved)
    with np.load(saved) as labels:
        examples.model_labelled = dict(zip(labels["photographs"].tolist(), labels["vessels"], strict=True))
    fit(network, examples, schedule, checkpoint)
    examples.aim_at_false_lesions(find)
    short = replace(schedule, steps=schedule.steps // 8 + 1, rate=schedule.rate / 4, seed=schedule.seed + 1)
    fit(network, examples, short, checkpoint.with_stem("false-lesions"))
