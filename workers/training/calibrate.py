"""Fit a model's calibration on graded photographs that its networks were not trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.workers.arrays import Array
from retinaq.workers.grading.calibration import Calibration, exceedance, linear
from retinaq.workers.grading.decision import Evidence
from retinaq.workers.grading.outputs import GRADE, OTHER
from retinaq.workers.labels import SHARP_ENOUGH, LabelError, Labelled
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.segmentation.layers import LESIONS
from retinaq.workers.segmentation.survey import POOR
from retinaq.workers.training.thresholds import FEWEST_PATIENTS, choose_cuts, has_enough_severe

_GOOD_SET_ASIDE = 0.015  # of photographs that nobody judged for quality
_PASSED_SET_ASIDE = 0.05  # of those that a reader passed, many of them only just
_FEWEST_PASSED = 100
_LESIONS = slice(GRADE.stop, GRADE.stop + len(LESIONS))  # among the evidence for a grade; microaneurysms are first
_LESIONS_ALONE = np.array([[0.25], [0.25], [0], [0]])  # the share of each level that is left to them by themselves
_HEALTHY_SUSPECTED = 0.008  # of each other disease
_LEAST_SUSPICION = -3.5  # a logit of 3%, which an output that was taught no such disease never reaches


@dataclass(frozen=True)
class Observation:
    """What the networks made of one labelled photograph."""

    row: Labelled
    evidence: Evidence
    poor: float
    sharp: bool


def observe(pipeline: Pipeline, row: Labelled) -> Observation:
    try:
        enhanced, _ = pipeline.enhance(row.path.read_bytes())
    except UnreadablePhotograph as error:
        raise LabelError(f"{row.path}: {error}") from None
    described = pipeline.describe(pipeline.segment(enhanced)[0])
    poor = float(described.view.anatomy.verdicts[POOR])
    return Observation(row, described.evidence, poor, described.view.frame.side >= SHARP_ENOUGH)


def _table(observations: Sequence[Observation]) -> Evidence:
    return Evidence(*map(np.array, zip(*(astuple(each.evidence) for each in observations), strict=True)))


def _ordinal(inputs: Array, levels: Array, start: Array, c: float, weights: Array | None = None) -> Array:
    """A logistic model for each "level above k". Where either side has too few examples, `start`'s row stays.

    A smaller `c` holds the weights nearer zero, but hardly those of the inputs that `start` uses.
    """
    rows = start.copy()
    for level in range(len(rows)):
        above = levels > level
        if min(above.sum(), (~above).sum()) >= FEWEST_PATIENTS:
            freedom = np.where(start[level, :-1], c**-0.5, 1)
            fitted = LogisticRegression(alpha=1 / c, max_iter=1000).fit(inputs * freedom, above, weights)
            rows[level] = np.append(fitted.coef_ * freedom, fitted.intercept_)
    return rows


def _evened(rows: Sequence[Labelled]) -> Array:
    """Weights under which a large set counts for more than a small one, but only by the root of their sizes."""
    sizes = Counter(row.source for row in rows)
    weights = np.array([sizes[row.source] ** -0.5 for row in rows])
    return np.asarray(weights / weights.mean())


def _usable(observations: Sequence[Observation]) -> list[Observation]:
    graded = [each for each in observations if each.row.grade is not None and each.row.gradable is not False]
    return [each for each in graded if each.sharp] or graded


def _rescaled(weights: Array, inputs: Array, grades: Array, importance: Array | None = None) -> Array:
    """The same models, with the scale and the shift that make each logit true for these photographs."""
    weights = weights.copy()
    for level, logits in enumerate(linear(weights, inputs).T):
        ((scale, shift),) = _ordinal(logits[:, None], grades - level, np.array([[1.0, 0.0]]), 1.0, importance)
        if scale <= 0:
            raise LabelError("The grades run against the model's. Check that the column `grade` holds ICDR grades.")
        weights[level] *= scale
        weights[level, -1] += shift
    return weights


def _grade_weights(evidence: Evidence, grades: Array, importance: Array) -> Array:
    """The grader knows the cameras of these photographs, so a plain fit trusts it more than a new camera bears out.

    So that fit is averaged with one on the lesions alone. Microaneurysms make an eye grade 1 and no more, and dust
    passes for them, so their area counts toward no higher grade.
    """
    inputs = evidence.for_grade
    start = np.eye(4, inputs.shape[1] + 1)
    if evidence.magnified.size:
        start += np.eye(*start.shape, _LESIONS.stop)
    lesions = np.zeros_like(inputs)
    lesions[:, _LESIONS] = evidence.lesions

    def fitted(columns: Array, start: Array, c: float) -> Array:
        beyond_mild = columns.copy()
        beyond_mild[:, _LESIONS.start] = 0
        any_disease = _ordinal(columns, grades, start[:1], c, importance)
        return np.vstack([any_disease, _ordinal(beyond_mild, grades - 1, start[1:], c, importance)])

    blend = (1 - _LESIONS_ALONE) * fitted(inputs, start, 0.02) + _LESIONS_ALONE * fitted(lesions, 0 * start, 1.0)
    return _rescaled(blend, inputs, grades, importance)


def _poor_from(observations: Sequence[Observation]) -> float:
    """Set by readers' own line between readable and not, where enough was judged. Else it is set cautiously high."""
    good = [each for each in observations if each.row.good]
    if len(passed := [each.poor for each in good if each.row.gradable]) >= _FEWEST_PASSED:
        return float(np.quantile(passed, 1 - _PASSED_SET_ASIDE))
    by_set = ([each.poor for each in good if each.row.source == source] for source in {e.row.source for e in good})
    return max(0.0, *(float(np.quantile(scores, 1 - _GOOD_SET_ASIDE)) for scores in by_set))


def calibrate(observations: Sequence[Observation]) -> Calibration:
    """Weigh the grader's and the magnifier's outputs against the lesions found, and choose every threshold."""
    graded = _usable(observations)
    rows, evidence = [each.row for each in graded], _table(graded)
    grades = np.array([row.grade for row in rows])
    grade_weights = _grade_weights(evidence, grades, _evened(rows))
    known = [index for index, row in enumerate(rows) if row.dme is not None]
    risks = np.array([rows[index].dme for index in known])
    dme_weights = _ordinal(evidence.for_dme[known], risks, np.eye(2, evidence.for_dme.shape[1] + 1), 0.1)
    suspicious = np.quantile(evidence.outputs[grades == 0][:, OTHER], 1 - _HEALTHY_SUSPECTED, axis=0)
    return Calibration(
        format=2 if evidence.magnified.size else 1,
        grade_weights=grade_weights.tolist(),
        dme_weights=dme_weights.tolist(),
        cuts=choose_cuts(exceedance(linear(grade_weights, evidence.for_grade)), rows),
        other_disease=np.maximum(suspicious, _LEAST_SUSPICION).tolist(),
        poor=_poor_from(observations),
    )


def recalibrate(calibration: Calibration, observations: Sequence[Observation]) -> Calibration:
    """Fit a calibration to one programme: a scale and a shift for each grade's logit, and new thresholds.

    That is few enough numbers for a few hundred photographs to settle. With too few severe patients, all that is
    about grades 3 and 4 stays as it was.
    """
    graded = _usable(observations)
    rows, inputs = [each.row for each in graded], _table(graded).for_grade
    weights = _rescaled(np.array(calibration.grade_weights), inputs, np.array([row.grade for row in rows]))
    kept = None if has_enough_severe(rows) else calibration.cuts
    if kept:
        weights[2:] = calibration.grade_weights[2:]
    cuts = choose_cuts(exceedance(linear(weights, inputs)), rows, severe_from=kept)
    return calibration.model_copy(update={"grade_weights": weights.tolist(), "cuts": cuts})
