"""The small part of a model that is fitted on validation patients, after the networks are trained."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from retinaq.shared.assessment import Thresholds
from retinaq.workers.arrays import Array


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Cuts(_Stored):
    """Where probabilities become decisions."""

    grades: tuple[float, float, float, float] = 0.5, 0.5, 0.5, 0.5  # on P(grade > 0) to P(grade > 3)
    referable: float  # on P(grade ≥ 2)
    flagged: float  # on P(grade ≥ 3)

    @property
    def thresholds(self) -> Thresholds:
        """Grades 2 and 3 raise their alarms too, so their cuts count where they are the lower."""
        return Thresholds(referable=min(self.referable, self.grades[1]), flagged=min(self.flagged, self.grades[2]))


class Calibration(_Stored):
    format: Literal[1, 2] = 1  # from 2, the evidence ends with the magnifier's outputs
    grade_weights: list[list[float]]  # a row for each "grade above k": weights over the evidence, then the bias
    dme_weights: list[list[float]]
    cuts: Cuts
    other_disease: list[float]  # the logit from which each is suspected
    poor: float  # the logit from which a photograph is ungradable


def linear(weights: Array | list[list[float]], inputs: Array) -> Array:
    """Apply rows of weights, each ending in its bias, to one vector or to a table of them."""
    matrix = np.asarray(weights)
    return np.asarray(inputs @ matrix[:, :-1].T + matrix[:, -1])


def exceedance(logits: Array) -> Array:
    """P(level > k) for each k. A higher level is never likelier than a lower one, so the lower is raised to it."""
    chances = 0.5 * (1 + np.tanh(np.asarray(logits, float) / 2))
    return np.maximum.accumulate(chances[..., ::-1], axis=-1)[..., ::-1]
