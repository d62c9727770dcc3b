"""What a new calibration changes, on the patients whom it was fitted on."""

from collections.abc import Sequence

import numpy as np

from retinaq.workers.grading.calibration import Calibration
from retinaq.workers.grading.decision import decide
from retinaq.workers.training.calibrate import Observation
from retinaq.workers.training.thresholds import by_patient, has_enough_severe


def before_and_after(before: Calibration, after: Calibration, observations: Sequence[Observation]) -> str:
    """A table for the terminal."""
    graded = [each for each in observations if each.row.grade is not None and each.row.gradable is not False]
    old, new = _outcomes(before, graded), _outcomes(after, graded)
    lines = [f"{'':<32}{'Before':>18}{'After':>18}", *(f"{name:<32}{old[name]:>18}{new[name]:>18}" for name in old)]
    if not has_enough_severe([each.row for each in graded]):
        lines.append("Too few patients are severe to refit the urgent flag, so it stays as it was.")
    lines.append("The fit saw these patients, so After flatters. Check it on others with `retinaq evaluate`.")
    return "\n".join(lines)


def _outcomes(calibration: Calibration, graded: Sequence[Observation]) -> dict[str, str]:
    def anyone(values: Sequence[object]) -> np.ndarray:
        return by_patient(np.array([bool(value) for value in values], float), rows) > 0

    rows = [each.row for each in graded]
    found = [
        decide(each.evidence.grade_above(calibration), calibration.cuts, each.evidence.dme(calibration), gradable=True)
        for each in graded
    ]
    referred, flagged = (anyone([each[alarm] for each in found]) for alarm in ("referable", "flagged"))
    referable = anyone([(row.grade or 0) >= 2 or row.dme for row in rows])
    severe = anyone([(row.grade or 0) >= 3 for row in rows])
    shares = {
        "Referable patients referred": referred[referable],
        "Other patients referred": referred[~referable],
        "Severe patients flagged": flagged[severe],
        "Other patients flagged": flagged[~severe],
    }
    return {name: f"{each.sum()} of {each.size} ({each.mean():.0%})" for name, each in shares.items() if each.size}
