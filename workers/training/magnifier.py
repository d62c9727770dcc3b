"""The network that looks closely at a photograph's suspects, and reads the grade from them alone.

A grade says how much disease a bag of tiles holds, and not in which tiles: that is multiple-instance learning. It lets
grades, which are a hundred times as plentiful as masks, teach what a true lesion looks like on every camera.
"""

import torch
from torch import Tensor, nn

from retinaq.workers.model.magnifier import NO_SIGN
from retinaq.workers.segmentation.layers import LESIONS
from retinaq.workers.training import convnext
from retinaq.workers.training.fitting import TrainableNetwork, weighted_cross_entropy

_LEVELS = 4  # "grade above 0" to "grade above 3"
_SIGNS = len(LESIONS) + 2 * _LEVELS  # the four lesions, and two signs for each level that it finds by itself
_SPREAD = 32  # grey levels to one unit of its input
_WRONG_GRADES = 0.02
_TILE_WEIGHT = 3
_DEPTHS = 3, 3, 6
_CHANNELS = convnext.CHANNELS[len(_DEPTHS) - 1]


class Magnifier(TrainableNetwork):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = convnext.ConvNext(_DEPTHS)
        self.norm = nn.LayerNorm(_CHANNELS)
        self.head = nn.Linear(2 * _CHANNELS, _SIGNS)
        nn.init.normal_(self.head.weight, std=0.005)
        nn.init.constant_(self.head.bias, -3)
        worth = torch.full((_LEVELS, _SIGNS), -3.0)
        worth[0, :2], worth[1, 1:4], worth[2, 1:4] = 0, -0.3, -0.7  # red lesions; and all but microaneurysms
        for level in range(_LEVELS):
            worth[level, len(LESIONS) + 2 * level :][:2] = -0.5
        self.worth = nn.Parameter(worth.flatten())  # flat, so that it does not decay
        self.biases = nn.Parameter(torch.tensor([0, -0.5, -2, -3]))

    def signs(self, tiles: Tensor) -> Tensor:
        """From 8-bit tiles (count x height x width x channels) to the logit of each sign in each."""
        maps = self.norm(self.encoder((tiles.float() - 128) / _SPREAD)[-1].float())
        with torch.autocast(tiles.device.type, enabled=False):
            logits: Tensor = self.head(torch.cat([maps.mean((1, 2)), maps.amax((1, 2)) / 2], dim=1).float())
        return logits

    def read(self, amounts: Tensor) -> Tensor:
        """From how many tiles show each sign to a logit for each level. A sign can only raise it."""
        return ((amounts[..., None, :] + NO_SIGN).log() * self._worth_by_level()).sum(-1) + self.biases

    def _worth_by_level(self) -> Tensor:
        return nn.functional.softplus(self.worth).view(_LEVELS, _SIGNS)

    def forward(self, bags: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For a batch of one bag: each tile's probability of each sign, and the weights that read a grade from them."""
        return self.signs(bags[0]).sigmoid()[None], self._worth_by_level()[None], self.biases.expand(1, _LEVELS)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        signs = self.signs(batch["tiles"].flatten(0, 1)).unflatten(0, batch["tiles"].shape[:2])
        amounts = (signs.sigmoid() * batch["stands_for"][..., None]).sum(1)
        chances = _WRONG_GRADES + (1 - 2 * _WRONG_GRADES) * self.read(amounts).sigmoid()
        likelihood = torch.where(batch["grade_targets"] > 0.5, chances, 1 - chances)
        by_tile = weighted_cross_entropy(signs[..., : len(LESIONS)], batch["tile_targets"], batch["tile_weights"])
        by_grade = -(likelihood.log() * batch["grade_weights"]).mean(0)
        return torch.cat([by_grade, _TILE_WEIGHT * by_tile.sum(2).mean()[None]])

    def rate_shares(self) -> dict[Tensor, float]:
        """What is new learns quickly."""
        shares: dict[Tensor, float] = dict.fromkeys(self.parameters(), 5.0) | {self.worth: 100, self.biases: 100}
        return shares | self.encoder.rate_shares()
