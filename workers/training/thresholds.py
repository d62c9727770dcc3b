"""Choose where probabilities become decisions, on validation patients."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import cohen_kappa_score

from retinaq.workers.arrays import Array
from retinaq.workers.grading.calibration import Cuts
from retinaq.workers.grading.decision import grade_of
from retinaq.workers.labels import LabelError, Labelled

FEWEST_PATIENTS = 10  # on each side of a threshold
REFERABLE_SENSITIVITY = 0.93
FLAGGED_SENSITIVITY = 0.975
_PDR_NAMED, _LOWEST_PDR_CUT = 0.65, 0.2
_ONE_GRADE_SHORT = 0.35  # of such eyes reach a threshold that would catch slight disease
_FALSE_ALARMS = 0.2, 0.1  # the most and the fewest patients under the grade who reach it


def by_patient(values: Array, rows: Sequence[Labelled]) -> Array:
    """Each patient's largest value."""
    _, patients = np.unique([f"{row.source}/{row.group}" for row in rows], return_inverse=True)
    largest = np.full(patients.max() + 1, -np.inf)
    np.maximum.at(largest, patients, values)
    return largest


def _worst_grades(rows: Sequence[Labelled]) -> Array:
    graded = [row for row in rows if row.grade is not None]
    return by_patient(np.array([row.grade for row in graded]), graded) if graded else np.zeros(0)


def require_enough(rows: Sequence[Labelled], sick_from: int = 3) -> None:
    """New networks need severe patients too. Old ones can keep their flag, and so do with `sick_from` 2."""
    worst = _worst_grades(rows)
    counts = int((worst < 2).sum()), int((worst >= sick_from).sum())
    if min(counts) < FEWEST_PATIENTS:
        raise LabelError(
            f"Safe thresholds need at least {FEWEST_PATIENTS} patients below grade 2 and as many with grade "
            f"{sick_from} or worse. The photographs kept for calibration have {counts[0]} and {counts[1]}."
        )


def has_enough_severe(rows: Sequence[Labelled]) -> bool:
    return bool((_worst_grades(rows) >= 3).sum() >= FEWEST_PATIENTS)


def for_sensitivity(scores: Array, sick: Array, sensitivity: float) -> float:
    """The highest threshold that a new sick patient can be expected to reach with this probability.

    With few patients that is the lowest of their scores. It is never above one half.
    """
    return min(float(np.quantile(scores[sick], 1 - sensitivity, method="weibull")), 0.5)


def for_slight_disease(scores: Array, level: int, rows: Sequence[Labelled]) -> float:
    """A threshold for "this grade or worse" that does not depend on how sick the sick patients are.

    Where they are all plainly sick, sensitivity alone sets it too high for the slight disease that screening meets.
    Eyes one grade short look nearly the same as that, in every population, so it is set among them.
    """
    grades = np.array([row.grade for row in rows])
    others = by_patient(scores, rows)[by_patient(grades, rows) < level]
    short = scores[grades == level - 1]
    among = np.quantile(short, 1 - _ONE_GRADE_SHORT) if short.size else 1
    return float(np.clip(among, *np.quantile(others, np.subtract(1, _FALSE_ALARMS))))


def choose_cuts(above: Array, rows: Sequence[Labelled], severe_from: Cuts | None = None) -> Cuts:
    """From P(grade > 0) to P(grade > 3) for each of these graded photographs.

    `severe_from` gives the flag and the cuts for grades 3 and 4, where too few patients could settle them.
    """
    grades = np.array([row.grade for row in rows])
    worst = by_patient(grades, rows)

    def alarm(level: int, sensitivity: float) -> float:
        scores = above[:, level - 1]
        sensitive = for_sensitivity(by_patient(scores, rows), worst >= level, sensitivity)
        return min(sensitive, for_slight_disease(scores, level, rows))

    cuts, referable = _grade_cuts(above, grades), alarm(2, REFERABLE_SENSITIVITY)
    if severe_from:
        return Cuts(grades=cuts[:2] + severe_from.grades[2:], referable=referable, flagged=severe_from.flagged)
    return Cuts(grades=cuts, referable=referable, flagged=alarm(3, FLAGGED_SENSITIVITY))


def _grade_cuts(above: Array, grades: Array) -> tuple[float, float, float, float]:
    """Rare grades are seldom the likeliest, so move each cut a little from one half if that raises kappa clearly.

    PDR is too rare to move kappa, so its cut is lowered until most such eyes are named as what they are.
    """
    cuts = [0.5] * 4
    for level in range(4):

        def merit(cut: float, level: int = level) -> float:
            given = grade_of(above, [*cuts[:level], cut, *cuts[level + 1 :]])
            return float(cohen_kappa_score(grades, given, labels=range(5), weights="quadratic")) - 0.01 * abs(cut - 0.5)

        cuts[level] = max((0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6), key=merit)
    if len(proliferative := above[grades == 4, 3]) >= FEWEST_PATIENTS:
        cuts[3] = float(np.clip(np.quantile(proliferative, 1 - _PDR_NAMED), _LOWEST_PDR_CUT, cuts[3]))
    return cuts[0], cuts[1], cuts[2], cuts[3]
