"""The survey network: disc, cup and fovea, and verdicts on the photograph as a whole."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.labels import Labelled
from retinaq.workers.segmentation.survey import FLAWS, VERDICTS, Landmarks, find_landmarks, survey_input
from retinaq.workers.training.detail import Merge, convolution, dice_loss
from retinaq.workers.training.field_cache import FieldCache
from retinaq.workers.training.fitting import Schedule, TrainableNetwork, centred, fit, weighted_cross_entropy
from retinaq.workers.training.mobilenet import CHANNELS, MobileNet
from retinaq.workers.training.survey_examples import SurveyExamples

_MOST_LABELLED = 400  # photographs a set


class Survey(TrainableNetwork):
    """The colour field and the enhanced one, as six channels, to three half-size maps of logits and the verdicts."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = MobileNet(inputs=6)
        self.lateral = nn.ModuleList(
            [convolution(CHANNELS[1], 32, 1), convolution(CHANNELS[2], 32, 1), convolution(CHANNELS[3], 48, 1)]
        )
        self.up = nn.ModuleList([Merge(CHANNELS[4], 48), Merge(48, 32), Merge(32, 32)])
        self.maps = nn.Conv2d(32, 3 * 4, 3, padding=1)
        self.widen = convolution(CHANNELS[4], 256, 1)
        self.verdicts = nn.Linear(256, VERDICTS)
        nn.init.constant_(self.verdicts.bias[FLAWS.stop :], -3)
        nn.init.constant_(self.maps.bias, -4)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        _, *finer, coarsest = self.encoder(centred(pictures))
        x = coarsest
        for merge, lateral, fine in zip(self.up, list(self.lateral)[::-1], finer[::-1], strict=True):
            x = merge(x, lateral(fine))
        verdicts = self.verdicts(self.widen(coarsest).mean((2, 3)))
        return nn.functional.pixel_shuffle(self.maps(x).contiguous(), 2).float(), verdicts.float()

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        maps, verdicts = self(batch["picture"])
        targets, weights = batch["masks"] / 255, batch["mask_weights"] / 255
        shapes = 20 * weighted_cross_entropy(maps[:, :2], targets, weights).mean()
        shapes = shapes + dice_loss(maps[:, :2], targets, weights, 30).sum()

        steps = (torch.arange(maps.shape[-1], device=maps.device) + 0.5) / maps.shape[-1]
        across, down = (steps - batch["points"][:, :, axis, None] for axis in range(2))  # count x (disc, fovea) x side
        across, down = across[:, :, None, :], down[:, :, :, None]
        squared = across**2 + down**2
        spot = torch.softmax((-squared[:, 1] / (2 * 0.008**2)).flatten(1), 1)
        fovea = -(spot * maps[:, 2].flatten(1).log_softmax(1)).sum(1)
        disc = maps[:, 0].sigmoid() * (squared[:, 0] < 0.14**2)
        offset = sum((disc * axis[:, 0]).sum((1, 2)).abs() for axis in (across, down)) / (disc.sum((1, 2)) + 1)
        trust = batch["point_weights"]

        judged = weighted_cross_entropy(verdicts, batch["verdicts"], batch["verdict_weights"]).mean(0)
        points = 40 * (offset * trust[:, 0]).mean(), 0.7 * (fovea * trust[:, 1]).mean()
        return torch.stack(
            [shapes, *points, 2 * judged[: FLAWS.start].sum(), judged[FLAWS].sum(), 2 * judged[FLAWS.stop :].sum()]
        )


def label_landmarks(network: Survey, rows: Sequence[Labelled], cache: FieldCache) -> dict[str, Landmarks]:
    """The network's own landmarks, kept where they look right and agree with the stated eye."""
    kept = {}
    for row in rows:
        field = cache.field(row, GRADER_SIDE)
        with torch.inference_mode():
            maps, verdicts = network(torch.from_numpy(survey_input(field.pixels, field.outline)[None]))
        found = find_landmarks(maps[0].numpy(), np.ones(len(verdicts[0])))
        if found.usual and row.eye in (None, found.eye):
            kept[str(row.path)] = found
    return kept


def train_survey(
    network: Survey, rows: Sequence[Labelled], cache: FieldCache, schedule: Schedule, checkpoint: Path, unaided: int
) -> None:
    """Only one camera's photographs have landmarks, so after `unaided` steps the network labels the others'."""
    examples = SurveyExamples(rows, cache)
    fit(network, examples, schedule, checkpoint, until=unaided)
    saved, form = checkpoint.with_name("model-labelled-landmarks.json"), TypeAdapter(dict[str, Landmarks])
    if not saved.exists():
        unmarked = [row for members in examples.good for row in members[:_MOST_LABELLED] if not row.fovea]
        saved.write_bytes(form.dump_json(label_landmarks(network, unmarked, cache)))
    examples.add_model_labels(form.validate_json(saved.read_bytes()))
    fit(network, examples, schedule, checkpoint)
