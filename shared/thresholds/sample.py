"""One alarm's scores for a camera's patients, what readers found, and how many patients each reading stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from retinaq.shared.thresholds.report import Estimate

type Numbers = NDArray[np.float64]
type Mask = NDArray[np.bool_]

_FEWEST_READ_IN_A_BAND = 5
_BACKLOG_EDGES = 0.5, 0.9  # the worklist offers the highest scores first, so a backlog is of the lower ones
_RESAMPLINGS = 4000


@dataclass(frozen=True)
class Sample:
    """Each array has one entry a patient, read or not."""

    probability: Numbers  # the model's
    certain: Mask  # raises the alarm at any threshold
    read: Mask
    sick: Mask  # False where not read
    weight: Numbers  # 0 where not read

    def only(self, chosen: Mask) -> "Sample":
        return Sample(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @cached_property
    def score(self) -> Numbers:
        """What is compared with a threshold."""
        return np.where(self.certain, 1.0, self.probability)

    @cached_property
    def sick_count(self) -> int:
        return int(self.sick.sum())

    def missed(self, threshold: float) -> int:
        """How many sick patients readers found below it."""
        return int((self.sick & (self.score < threshold)).sum())

    def sensitivity(self, threshold: float | Numbers) -> float:
        """The threshold may be another for each patient, as in cross-validation."""
        return float(np.average((self.score >= threshold)[self.sick], weights=self.weight[self.sick]))

    def estimate(self, threshold: float | Numbers) -> Estimate:
        """The interval is Clopper and Pearson's where all weigh the same.

        Each reading's weight is drawn from an exponential distribution. The upper end supposes one more patient
        caught, and the lower end one more missed, who weighs as much as a reading below the threshold does.
        """
        random, reached = np.random.default_rng(0), self.score >= threshold

        def drawn(weights: Numbers) -> Numbers:
            values, counts = np.unique(weights, return_counts=True)
            return random.gamma(counts, size=(_RESAMPLINGS, len(counts))) @ values

        def one_more(among: Mask) -> Numbers:
            return drawn(np.array([self.weight[among].mean() if among.any() else 1.0]))

        caught, missed = drawn(self.weight[self.sick & reached]), drawn(self.weight[self.sick & ~reached])
        more_caught = caught + one_more(self.read & reached)
        return Estimate(
            value=self.sensitivity(threshold),
            low=float(np.quantile(caught / (caught + missed + one_more(self.read & ~reached)), 0.025)),
            high=float(np.quantile(more_caught / (more_caught + missed), 0.975)),
        )


def weights(
    score: Numbers, read: Mask, needed_reader: Mask, threshold: float, earlier: Sequence[float] = ()
) -> Numbers:
    """For each patient who was read, one over the share that was really read of those like them.

    Patients are alike when they are on the same side of the `threshold` now in force, and of each `earlier` one. Below
    it, those who `needed_reader` for some other reason are kept apart from those whom only the audit draw brings.
    """
    band = np.searchsorted(sorted({*earlier, *_BACKLOG_EDGES}), score, side="right")
    cleared = score < threshold
    found = np.zeros(len(score))
    for side, kind in ((~cleared, band), (cleared, band + (band.max(initial=0) + 1) * needed_reader)):
        for alike in _joined([side & (kind == each) for each in np.unique(kind[side])], read):
            found[alike & read] = alike.sum() / max(int((alike & read).sum()), 1)
    return found


def _joined(groups: list[Mask], read: Mask) -> list[Mask]:
    """A group with too few readings to speak for it joins its neighbour."""

    def is_thin(group: Mask) -> bool:
        return bool((group & read).sum() < min(_FEWEST_READ_IN_A_BAND, int(group.sum())))

    kept: list[Mask] = []
    for group in groups:
        kept.append(kept.pop() | group if kept and is_thin(kept[-1]) else group)
    if len(kept) > 1 and is_thin(kept[-1]):
        kept.append(kept.pop() | kept.pop())
    return kept
