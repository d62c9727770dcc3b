"""The two stages that train the detail network: from masks, and then from masks and grades together."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from retinaq.workers.arrays import Array
from retinaq.workers.labels import Labelled
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.training import candidates
from retinaq.workers.training.detail import Detail
from retinaq.workers.training.detail_examples import DetailExamples
from retinaq.workers.training.fitting import Example, Schedule, fit, kept, stacked

BAGS = 9  # in a step: a square number, since they are laid out in squares
_PATCHES_A_BAG = 2


def learn_from_masks(network: Detail, examples: DetailExamples, schedule: Schedule, checkpoint: Path) -> None:
    """A quarter of the way in, the network labels the vessels of the photographs that have none drawn."""
    fit(network, examples, schedule, checkpoint, until=schedule.steps // 4)
    label_vessels(examples, partial(_find, network), checkpoint)
    fit(network, examples, schedule, checkpoint)


def learn_from_grades(
    network: Detail,
    served: Pipeline,
    examples: DetailExamples,
    graded: Sequence[Labelled],
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    """`served` runs the network as it starts. It labels vessels, and shows where the hard cases are."""
    rows = candidates.choose_rows(graded, examples.cache)
    cut = kept(
        checkpoint, "candidates", lambda: {"tiles": np.stack([candidates.cut_candidates(served, r) for r in rows])}
    )
    bags = candidates.Bags(rows, cut["tiles"])
    label_vessels(examples, served.models.find_layers, checkpoint)
    examples.aim_at_suspects(served.models.find_layers)

    def draw(random: Generator) -> Example:
        return stacked([examples(random) for _ in range(_PATCHES_A_BAG)]) | bags(random)

    network.statistics_fixed = True  # those of a mosaic are not a photograph's
    fit(network, draw, schedule, checkpoint)


def _find(network: Detail, picture: Array) -> Array:
    """Each layer's 8-bit probability."""
    with torch.inference_mode():
        logits = network.layers(torch.from_numpy(picture[None]))
    return np.asarray((255 * logits[0].sigmoid()).byte())


def label_vessels(examples: DetailExamples, find: Callable[[Array], Array], checkpoint: Path) -> None:
    labels = kept(checkpoint, "model-labelled-vessels", partial(examples.label_vessels, find))
    examples.model_labelled = dict(zip(labels["photographs"].tolist(), labels["vessels"], strict=True))
