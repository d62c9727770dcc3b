"""The pictures of an evaluation report."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from retinaq.workers.arrays import Array
from retinaq.workers.artefact import jpeg
from retinaq.workers.enhancement.field_of_view import read_field
from retinaq.workers.evaluation.figures import scores
from retinaq.workers.evaluation.trial import Trial

_CURVES = (("grade ≥ 2", 2, "p_referable", "#0072b2"), ("grade ≥ 3", 3, "p_severe", "#d55e00"))
_MISSES = 12


def summary(trials: Sequence[Trial]) -> bytes:
    """A PNG of the confusion matrix, the ROC curves and the calibration, for trials that have a true grade."""
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    matrix, roc, calibration = figure.subplots(1, 3)
    truth = np.array([trial.row.grade for trial in trials])
    _confusion(matrix, truth, np.array([5 if t.assessment.grade is None else t.assessment.grade for t in trials]))
    graded = np.array([trial.graded for trial in trials])
    for name, level, field, colour in _CURVES:
        sick, score = truth >= level, scores(trials, field)
        if 0 < sick.sum() < len(sick):
            roc.plot(*roc_curve(sick, score)[:2], label=name, color=colour)
            calibration.plot(*_reliability(sick[graded], score[graded]), "o-", label=name, color=colour)
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="sensitivity")
    calibration.set(title="Calibration", xlabel="stated probability", ylabel="observed share")
    for axes in (roc, calibration):
        axes.plot((0, 1), (0, 1), ":", color="grey", label="chance" if axes is roc else "perfect")
        axes.legend(loc="lower right")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    return picture.getvalue()


def _confusion(axes: Axes, truth: Array, given: Array) -> None:
    counts = np.bincount(6 * truth + given, minlength=30).reshape(5, 6)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(
            column, row, str(count), ha="center", va="center", color="white" if shares[row, column] > 0.55 else "black"
        )
    axes.set_xticks(range(6), [*"01234", "none"])
    axes.set(title="Confusion", xlabel="given grade", ylabel="true grade")


def _reliability(sick: Array, stated: Array) -> tuple[list[float], list[float]]:
    bins = np.digitize(stated, (0.05, 0.2, 0.4, 0.6, 0.8, 0.95))
    filled = [bins == each for each in np.unique(bins)]
    return [stated[chosen].mean() for chosen in filled], [sick[chosen].mean() for chosen in filled]


def worst_misses(trials: Sequence[Trial]) -> list[Trial]:
    """Sick eyes that were not referred come first, and then the grades that were furthest out."""

    def harm(trial: Trial) -> tuple[bool, float]:
        truth = trial.row.grade or 0
        return truth >= 2 and not trial.assessment.referable, abs(truth - (trial.assessment.severity or 0))

    wrong = [trial for trial in trials if trial.graded and trial.assessment.grade != trial.row.grade]
    return sorted(wrong, key=harm, reverse=True)[:_MISSES]


def portrait(trial: Trial) -> bytes:
    return jpeg(read_field(trial.row.path.read_bytes(), 512).pixels, 88)
