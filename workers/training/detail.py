"""The network that finds lesions and vessels at full resolution: a U-Net of plain convolutions."""

import math

import torch
from torch import Tensor, nn

from retinaq.workers.segmentation.layers import DETAIL_LAYERS, LESIONS
from retinaq.workers.training.candidates import LEVELS, TILE
from retinaq.workers.training.fitting import TrainableNetwork, centred, weighted_cross_entropy

_WIDTHS = (16, 32, 48, 80, 112)  # at strides 2 to 32; multiples of 16 fill a vector register
_WRONG_GRADES = 0.03
_BAG_WEIGHT = 0.5
DICE_SMOOTHING = 30  # pixels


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


def mask_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """For each layer. Microaneurysms count for more, since they cover so little."""
    entropy = weighted_cross_entropy(logits, targets, weights).mean((0, 2, 3))
    return torch.cat([20 * entropy[:1], 8 * entropy[1:]])


def drawn_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """For each layer, from 8-bit masks and how far each of their pixels is trusted."""
    targets, weights = targets / 255, weights / 255
    return mask_entropy(logits, targets, weights) + dice_loss(logits, targets, weights, DICE_SMOOTHING)


class BagReader(nn.Module):
    """Reads "grade above k" from the lesions in a bag of tiles, and from nothing else. It serves only in training."""

    def __init__(self) -> None:
        super().__init__()
        self.log_worth = nn.Parameter(torch.tensor([1, 1, 0.4, 0.4, 0.4, 1, 0.7, 0.7]).log())  # by level, then lesion
        self.slopes = nn.Parameter(torch.full((LEVELS,), 2.0))
        self.biases = nn.Parameter(torch.tensor([-0.8, -1.6]))

    def forward(self, peaks: Tensor) -> Tensor:
        """From each tile's highest logits (bag x tile x lesion) to probabilities that allow for wrong grades."""
        amounts = (peaks.sigmoid().sum(1)[:, None] * self.log_worth.view(LEVELS, -1).exp()).sum(2)
        return _WRONG_GRADES + (1 - 2 * _WRONG_GRADES) * (self.slopes * (amounts + 0.1).log() + self.biases).sigmoid()

    def loss(self, peaks: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """For each level."""
        chances = self(peaks)
        return -_BAG_WEIGHT * (torch.where(targets > 0.5, chances, 1 - chances).log() * weights).mean(0)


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
        self.reader = BagReader()

    def forward(self, pictures: Tensor) -> Tensor:
        return self.logits(centred(pictures))

    def layers(self, pictures: Tensor) -> Tensor:
        """Each layer's logits, at full size."""
        return nn.functional.pixel_shuffle(self(pictures).contiguous(), 2)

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
        pictures, targets, weights = (batch[name].flatten(0, -4) for name in ("picture", "targets", "weights"))
        drawn = drawn_loss(self.layers(pictures), targets, weights)
        return torch.cat([drawn, self.bag_loss(batch)]) if "tiles" in batch else drawn

    def bag_loss(self, batch: dict[str, Tensor]) -> Tensor:
        """Tiles are laid side by side with other bags', so that what is beyond a tile says nothing of its eye."""
        bags, count = batch["tiles"].shape[:2]
        across = math.isqrt(bags)
        mosaics = batch["tiles"].view(across, across, count, TILE, TILE, 3).permute(2, 0, 3, 1, 4, 5)
        logits = self(mosaics.reshape(count, across * TILE, across * TILE, 3)).permute(0, 2, 3, 1)
        by_tile = logits.reshape(count, across, TILE // 2, across, TILE // 2, len(DETAIL_LAYERS), 4)
        middle = slice(TILE // 4 - 5, TILE // 4 + 5)
        peaks = by_tile[:, :, middle, :, middle, : len(LESIONS)].float().amax((2, 4, 6))
        by_bag = peaks.reshape(count, bags, -1).transpose(0, 1)
        return self.reader.loss(by_bag, batch["grade_targets"], batch["grade_weights"])
