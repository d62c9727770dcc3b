"""From one alarm's sample to a threshold, and to an honest estimate of what that threshold would catch.

A handful of audit readings cannot place a threshold by themselves, since each stands for ten patients. So the
readings first settle a curve, logit P(sick) = shift + scale * logit(score), and the curve says how many sick patients
lie at each score, read or not. Choosing whom to read by their score does not bias such a curve.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retinaq.shared.assessment import Thresholds
from retinaq.shared.thresholds.sample import Numbers, Sample
from retinaq.shared.triage.programme import Rules

LOWEST, HIGHEST = 1e-4, 0.9  # no threshold lies outside these
_WRONG_LABELS = 0.005  # the share of readings that the curve need not explain
_SHIFT_SPREAD = 2.0  # of the prior, which is centred on the model's own calibration
_SHIFTS, _SCALES = (each.ravel() for each in np.meshgrid(np.linspace(-7, 7, 71), np.geomspace(0.5, 2, 15)))
_CAUTION = 10  # with this many sick patients read, only half of the misses aimed at are risked
_AGAINST_RAISING, _AGAINST_LOWERING = 10, 1  # how many sick patients the model's own threshold counts as
_MISSES_AIMED_AT = np.array([1.2, 1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.15, 0.08])  # as shares of what the target allows
_FOLDS = 5


@dataclass(frozen=True)
class Goal:
    """What one alarm's threshold is fitted for."""

    kind: str  # of the patients whom it must catch
    target: float
    model_threshold: float
    scale_spread: float  # of the prior on the scale's logarithm

    @classmethod
    def of_referral(cls, model: Thresholds, rules: Rules) -> "Goal":
        """Only the audit shows what lies below this threshold, which is too little to settle a scale."""
        return cls("referable", rules.referable_sensitivity, model.referable, 0.07)

    @classmethod
    def of_flag(cls, model: Thresholds, rules: Rules) -> "Goal":
        """Most patients just below this threshold are referred and read, so their readings can."""
        return cls("severe", rules.severe_sensitivity, model.flagged, 0.35)


@dataclass(frozen=True)
class Fitted:
    threshold: float
    held_out: Numbers
    """For each patient, the threshold that the same aim gave without their reading."""
    meets_target: bool


def logit(chance: Numbers | float) -> Numbers:
    inside = np.clip(chance, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(inside / (1 - inside)))


def chance(logits: Numbers | float) -> Numbers:
    return np.asarray(0.5 * (1 + np.tanh(np.asarray(logits) / 2)))


def fit(sample: Sample, goal: Goal, in_force: float) -> Fitted:
    """The boldest aim that meets the target, cross-validated too. If none does, the boldest.

    Above the threshold `in_force` patients are read, and the readings may show the curve to be too fearful. Below it
    they are only sampled, so there no aim is bolder than the target.
    """
    aims, fold = 1 - (1 - goal.target) * _MISSES_AIMED_AT, _folds(sample)
    by_fold = np.array([_thresholds(sample.only(fold != each), aims, goal) for each in range(_FOLDS)])
    tried = []
    for share, threshold, held_out in zip(
        _MISSES_AIMED_AT, _thresholds(sample, aims, goal), by_fold[fold].T, strict=True
    ):
        if share <= 1 or (threshold > in_force and sample.sensitivity(in_force) >= goal.target):
            meets_target = min(sample.sensitivity(threshold), sample.sensitivity(held_out)) >= goal.target
            tried.append(Fitted(float(threshold), held_out, meets_target))
    return next((each for each in tried if each.meets_target), tried[0])


def aimed_at_target(sample: Sample, goal: Goal) -> float:
    """By the curve alone, which no single reading moves far."""
    return float(_thresholds(sample, np.array([goal.target]), goal)[0])


def expected_sick(sample: Sample, goal: Goal) -> Numbers:
    """For each patient, 1 or 0 as a reader found, or else the curve's chance that they are sick."""
    return np.where(sample.read, sample.sick, _Curve.of(sample, goal).chances(sample.probability))


def _folds(sample: Sample) -> NDArray[np.intp]:
    """Dealt in turn, so that each fold has its share of the sick, of the read and of every score."""
    return np.argsort(np.lexsort((sample.score, sample.sick, sample.read))) % _FOLDS


def _thresholds(sample: Sample, aims: Numbers, goal: Goal) -> Numbers:
    """For each aim, the score below which that few of the sick are expected, shrunk toward the model's threshold."""
    order, start = np.argsort(sample.score), logit(goal.model_threshold)
    sick_below = np.cumsum(_Curve.of(sample, goal).chances(sample.probability[order]))
    risked = (1 - aims) * sample.sick_count / (sample.sick_count + _CAUTION)
    move = np.interp(risked * sick_below[-1], sick_below, logit(sample.score[order])) - start
    trust = sample.sick_count / (sample.sick_count + np.where(move > 0, _AGAINST_RAISING, _AGAINST_LOWERING))
    return np.asarray(np.clip(chance(start + trust * move), LOWEST, HIGHEST).round(6))


@dataclass(frozen=True)
class _Curve:
    shift: float
    scale: float

    @classmethod
    def of(cls, sample: Sample, goal: Goal) -> "_Curve":
        """The posterior's means, over a grid. Like readings are counted together, so thousands cost no more."""
        readings = np.column_stack([logit(sample.probability).round(1), np.where(sample.sick, 1, -1)])[sample.read]
        kinds, counts = np.unique(readings, axis=0, return_counts=True)
        as_read = chance(kinds[:, 1] * (_SHIFTS[:, None] + _SCALES[:, None] * kinds[:, 0]))
        log_prior = -0.5 * ((_SHIFTS / _SHIFT_SPREAD) ** 2 + (np.log(_SCALES) / goal.scale_spread) ** 2)
        log_posterior = log_prior + (np.log(_WRONG_LABELS + (1 - 2 * _WRONG_LABELS) * as_read) * counts).sum(axis=1)
        posterior = np.exp(log_posterior - log_posterior.max())
        return cls(*(float(np.average(each, weights=posterior)) for each in (_SHIFTS, _SCALES)))

    def chances(self, probabilities: Numbers) -> Numbers:
        return chance(self.shift + self.scale * logit(probabilities))
