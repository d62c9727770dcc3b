"""Choose the photographs that a published method learns from."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress, zip_longest

import numpy as np

from retinaq.shared.domain import Grade
from retinaq.workers.arrays import Array
from retinaq.workers.labels import CALIBRATION_FOLD, REPORTING_FOLD, LabelError, Labelled
from retinaq.workers.training.thresholds import require_enough

MOST_OF_A_SET = 400


@dataclass(frozen=True)
class Examples:
    rows: list[Labelled]
    values: Array  # one entry for each row

    @classmethod
    def of(cls, rows: Sequence[Labelled], values: Sequence[Array]) -> "Examples":
        return cls(list(rows), np.array(values))

    @property
    def grades(self) -> Array:
        return np.array([row.grade for row in self.rows])

    @property
    def above(self) -> Array:
        """Whether each grade is above 0, 1, 2 and 3."""
        return np.asarray(self.grades[:, None] > np.arange(4))

    def split(self) -> tuple["Examples", "Examples"]:
        """Those to train on, and those to calibrate on."""
        held = np.array([row.fold == CALIBRATION_FOLD for row in self.rows])
        first, second = (Examples(list(compress(self.rows, part)), self.values[part]) for part in (~held, held))
        return first, second


def choose_rows(rows: Sequence[Labelled], seed: int) -> list[Labelled]:
    """Graded, readable photographs. A large set gives a sample, with its folds and grades as even as they can be."""
    usable = [row for row in rows if row.grade is not None and row.gradable is not False and row.fold != REPORTING_FOLD]
    cells: dict[str, dict[tuple[int, int | None], list[Labelled]]] = defaultdict(lambda: defaultdict(list))
    for row in usable:
        cells[row.source][row.fold, row.grade].append(row)
    chosen = []
    for of_a_set in cells.values():
        shuffled = (random.Random(seed).sample(cell, len(cell)) for cell in of_a_set.values())
        chosen += [row for row in chain(*zip_longest(*shuffled)) if row][:MOST_OF_A_SET]
    require_enough([row for row in chosen if row.fold == CALIBRATION_FOLD])
    for part, held in ("training", False), ("calibration", True):
        if missing := set(Grade) - {row.grade for row in chosen if (row.fold == CALIBRATION_FOLD) == held}:
            raise LabelError(f"A research method needs every grade, but none for {part} has grade {min(missing)}.")
    return chosen
