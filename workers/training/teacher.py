"""A network too slow to serve, which learns grades and lesions together so that the served ones can imitate it.

Masks show it what a lesion is. Grades, read both from its maps of lesions and from the whole picture, carry that to
the cameras that have no masks.
"""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from retinaq.workers.grading.outputs import GRADER_SIDE, OUTPUTS
from retinaq.workers.segmentation.layers import DETAIL_LAYERS, LESIONS
from retinaq.workers.training.candidates import LEVELS, shows_its_lesions
from retinaq.workers.training.convnext import CHANNELS, ConvNext
from retinaq.workers.training.detail import BagReader, drawn_loss
from retinaq.workers.training.detail_examples import DetailExamples
from retinaq.workers.training.fitting import Example, TrainableNetwork, centred, stacked
from retinaq.workers.training.grader import GraderExamples, output_loss, pooled

_SIDE = 768  # it enlarges the grader's picture, since its first layer takes four pixels at a stride
_CELLS = GRADER_SIDE // 16  # across its coarse map of lesions, as across the grader's finer map
_STRIDE = 4  # of its finest map
_WIDTH = 96
_LIKELIEST = 12  # cells of each lesion, from which a grade is read
_PATCHES_A_PICTURE = 2
_PATCH_WEIGHT = 0.5


def _mixing() -> nn.Module:
    return nn.Sequential(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, bias=False), nn.GELU())


class Teacher(TrainableNetwork):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = ConvNext(most_skipped=0.2)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for channels in CHANNELS)
        self.head = nn.Linear(2 * sum(CHANNELS[2:]), OUTPUTS)
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, -1.5)
        self.narrowing = nn.ModuleList(nn.Conv2d(channels, _WIDTH, 1, bias=False) for channels in CHANNELS)
        self.mixing = nn.ModuleList(_mixing() for _ in CHANNELS[1:])
        self.pixels = nn.Conv2d(3, _WIDTH, 2 * _STRIDE, _STRIDE, _STRIDE // 2)
        self.last_mixing = _mixing()
        self.draw = nn.Conv2d(_WIDTH, len(DETAIL_LAYERS) * _STRIDE**2, 1)
        nn.init.constant_(self.draw.bias, -4.5)
        self.reader = BagReader()

    def _look(self, inputs: Tensor) -> tuple[list[Tensor], Tensor]:
        """The encoder's maps, and each layer's logits with a channel for each pixel of a 4x4 block."""
        encoded = self.encoder(inputs.permute(0, 2, 3, 1))
        maps = [norm(each).permute(0, 3, 1, 2) for norm, each in zip(self.norms, encoded, strict=True)]
        *finer, x = (narrow(each) for narrow, each in zip(self.narrowing, maps, strict=True))
        for mix, fine in zip(self.mixing, reversed(finer), strict=True):
            merged = functional.interpolate(x, scale_factor=2.0) + fine
            x = merged + mix(merged)
        x = x + self.pixels(inputs)
        return maps, self.draw(x + self.last_mixing(x))

    def layers(self, patches: Tensor) -> Tensor:
        """As the detail network gives them."""
        return functional.pixel_shuffle(self._look(centred(patches))[1].contiguous(), _STRIDE)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """From the grader's pictures to its outputs, and to each lesion's highest logit in each cell."""
        maps, logits = self._look(functional.interpolate(centred(pictures), _SIDE, mode="bilinear"))
        by_block = logits.unflatten(1, (len(DETAIL_LAYERS), -1))[:, : len(LESIONS)].amax(2)
        embedding = functional.dropout(pooled([each.float() for each in maps[2:]]), 0.1, self.training)
        return self.head(embedding).float(), functional.max_pool2d(by_block.float(), _SIDE // _STRIDE // _CELLS)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        outputs, cells = self(batch["picture"])
        likeliest = cells.flatten(2).topk(_LIKELIEST).values.transpose(1, 2)
        by_lesions = batch["weights"][:, :LEVELS] * batch["shows_its_lesions"]
        patches, masks, trust = (batch[f"patch_{name}"].flatten(0, 1) for name in ("picture", "targets", "weights"))
        return torch.cat(
            [
                output_loss(outputs, batch["targets"], batch["weights"]),
                self.reader.loss(likeliest, batch["targets"][:, :LEVELS], by_lesions),
                _PATCH_WEIGHT * drawn_loss(self.layers(patches), masks, trust),
            ]
        )

    def rate_shares(self) -> dict[Tensor, float]:
        return self.encoder.rate_shares(0.25) | {self.head.weight: 0.25}


def pictures_and_patches(pictures: GraderExamples, patches: DetailExamples, random: Generator) -> Example:
    row, labels = pictures.choose(random)
    drawn = stacked([patches(random) for _ in range(_PATCHES_A_PICTURE)])
    return {
        "picture": pictures.through_another_camera(random, *pictures.turned(random, row)),
        "shows_its_lesions": np.array([shows_its_lesions(row, pictures.cache)]),
        **labels,
        **{f"patch_{name}": values for name, values in drawn.items()},
    }
