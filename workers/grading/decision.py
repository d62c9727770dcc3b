"""From evidence to the findings of an assessment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from retinaq.shared.domain import DmeRisk, Grade, OtherDisease
from retinaq.workers.arrays import Array
from retinaq.workers.grading.calibration import Calibration, Cuts, exceedance, linear
from retinaq.workers.grading.outputs import DME, GRADE, OTHER


@dataclass(frozen=True)
class Evidence:
    """Of one photograph, or of many with one in each row."""

    outputs: Array  # the head's logits, from the embedding
    lesions: Array
    macula: Array
    magnified: Array  # the magnifier's logits, or none if the model has no magnifier

    @property
    def for_grade(self) -> Array:
        return np.concatenate([self.outputs[..., GRADE], self.lesions, self.magnified], axis=-1)

    @property
    def for_dme(self) -> Array:
        return np.concatenate([self.outputs[..., DME], self.macula], axis=-1)

    def grade_above(self, calibration: Calibration) -> Array:
        return exceedance(linear(calibration.grade_weights, self.for_grade))

    def dme(self, calibration: Calibration) -> DmeRisk:
        """A hard exudate makes an eye grade 2, so a risk needs that grade to be likely too."""
        above = exceedance(linear(calibration.dme_weights, self.for_dme))
        return DmeRisk(
            int((above >= 0.5).sum()) if self.grade_above(calibration)[1] >= calibration.cuts.referable else 0
        )

    def other_disease(self, calibration: Calibration) -> str:
        suspected = self.outputs[OTHER] >= calibration.other_disease
        names = [disease for disease, found in zip(OtherDisease, suspected, strict=True) if found]
        return f"suspected {' and '.join(names)}" if names else ""


def grade_of(above: Array, cuts: Sequence[float]) -> Array:
    """The highest grade whose cut is reached."""
    return np.asarray(((above >= cuts) * np.arange(1, 5)).max(axis=-1))


def decide(above: Array, cuts: Cuts, dme: DmeRisk | None, gradable: bool) -> dict[str, Any]:
    """An assessment's findings from P(grade > 0) to P(grade > 3). An ungradable photograph can only raise an alarm."""
    grade = Grade(int(grade_of(above, cuts.grades)))
    flagged = bool(grade >= Grade.SEVERE_NPDR or above[2] >= cuts.flagged)
    referable = bool(flagged or grade >= Grade.MODERATE_NPDR or above[1] >= cuts.referable or dme)
    alarms = {"flagged": flagged, "referable": referable}
    severity = round(float(above.sum()), 6)  # the expected grade
    if not gradable:
        return alarms | {"severity": severity if referable else None}
    return alarms | {
        "grade": grade,
        "dme": dme,
        "probabilities": tuple((-np.diff([1, *above, 0]) + 0.0).round(6).tolist()),
        "p_referable": round(float(above[1]), 6),
        "p_severe": round(float(above[2]), 6),
        "severity": severity,
        "model_thresholds": cuts.thresholds,
    }
