"""The figures of an evaluation, each with a 95% interval from resampling patients.

Nothing is dropped. A photograph that got no grade counts as a referral: it takes the top score in the
referable AUC, and grade 2 in accuracy and kappa (grade 3 if it was flagged).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest, rankdata

from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import Grade, Layer, OtherDisease
from retinaq.workers.arrays import Array
from retinaq.workers.evaluation.trial import Trial
from retinaq.workers.segmentation.layers import LESIONS, THRESHOLD

_RESAMPLINGS = 400


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float
    count: int


type Figures = dict[str, Figure]


def given_grade(assessment: Assessment) -> int:
    if assessment.grade is None:
        return Grade.SEVERE_NPDR if assessment.flagged else Grade.MODERATE_NPDR
    return assessment.grade


def scores(trials: Sequence[Trial], field: str) -> Array:
    """`p_referable` or `p_severe`. A photograph with no grade is referred, and severe if it was flagged."""
    stand_ins = [float(field == "p_referable" or trial.assessment.flagged) for trial in trials]
    return np.array([getattr(t.assessment, field) if t.graded else p for t, p in zip(trials, stand_ins, strict=True)])


def auc(sick: Array, score: Array) -> float:
    positives, negatives = sick.sum(), (~sick).sum()
    return float((rankdata(score)[sick].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def confusion(truth: Array, given: Array) -> Array:
    return np.bincount(5 * truth + given, minlength=25).reshape(5, 5)


def kappa(truth: Array, given: Array) -> float:
    """Cohen's kappa with quadratic weights."""
    observed, cost = confusion(truth, given), np.subtract.outer(range(5), range(5)) ** 2
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(truth)
    return float(1 - (cost * observed).sum() / (cost * expected).sum())


def ranking_efficiency(truth: Array, severity: Array) -> float:
    """The share of differently graded pairs that are put in the right order."""
    pairs = [(truth == high, truth < high) for high in range(1, 5)]
    counts = np.array([worse.sum() * better.sum() for worse, better in pairs])
    right = [auc(worse[worse | better], severity[worse | better]) for worse, better in pairs]
    return float(np.nansum(counts * right) / counts.sum())


def _patients(trials: Sequence[Trial]) -> list[list[int]]:
    members = defaultdict(list)
    for index, trial in enumerate(trials):
        members[trial.row.source, trial.row.group].append(index)
    return list(members.values())


class _Sample:
    """Some trials, and the figures measured on them so far. A figure that they cannot give is left out."""

    def __init__(self, trials: Sequence[Trial], figures: Figures) -> None:
        self.trials, self.figures = trials, figures
        patients, random = _patients(trials), np.random.default_rng(0)
        owner = np.empty(len(trials), int)
        for patient, members in enumerate(patients):
            owner[members] = patient
        drawn = (
            np.bincount(random.integers(len(patients), size=len(patients)), minlength=len(patients))
            for _ in range(_RESAMPLINGS if trials else 0)
        )
        self.resamplings = [np.repeat(np.arange(len(trials)), times[owner]) for times in drawn]

    def add(self, name: str, statistic: Callable[..., float], *columns: Array) -> None:
        if not self.trials:
            return
        with np.errstate(all="ignore"):
            value = statistic(*columns)
            if np.isfinite(value):
                spread = [statistic(*(column[chosen] for column in columns)) for chosen in self.resamplings]
                low, high = np.nanpercentile(spread, (2.5, 97.5)).tolist()
                self.figures[name] = Figure(float(value), low, high, len(self.trials))


def _add_share(figures: Figures, name: str, outcomes: Sequence[bool] | Array) -> None:
    """With Wilson's interval, which stays honest when every outcome is the same."""
    if len(outcomes):
        test = binomtest(int(np.sum(outcomes)), len(outcomes))
        low, high = test.proportion_ci(method="wilson")
        figures[name] = Figure(test.statistic, float(low), float(high), len(outcomes))


def _is_referable(trial: Trial) -> bool:
    return (trial.row.grade or 0) >= Grade.MODERATE_NPDR or bool(trial.row.dme)


def _by_photograph(trials: Sequence[Trial], figures: Figures) -> None:
    sample = _Sample(trials, figures)
    truth = np.array([trial.row.grade for trial in trials], int)
    given = np.array([given_grade(trial.assessment) for trial in trials], int)
    severity = np.array(
        [trial.assessment.severity if trial.graded else given_grade(trial.assessment) for trial in trials]
    )
    sample.add("AUC, grade ≥ 2", auc, truth >= 2, scores(trials, "p_referable"))
    sample.add("AUC, grade ≥ 3", auc, truth >= 3, scores(trials, "p_severe"))
    sample.add("Quadratic kappa", kappa, truth, given)
    sample.add("Ranking efficiency", ranking_efficiency, truth, severity)
    _add_share(figures, "Accuracy, five grades", truth == given)
    _add_share(figures, "PDR given grade 4", given[truth == Grade.PDR] == Grade.PDR)
    sick = np.array([_is_referable(trial) for trial in trials], bool)
    referred = np.array([trial.assessment.referable or not trial.graded for trial in trials], bool)
    _add_share(figures, "Referral sensitivity", referred[sick])
    _add_share(figures, "Referral specificity", ~referred[~sick])
    _add_share(figures, "Referral PPV", sick[referred])
    _add_share(figures, "Referral NPV", ~sick[~referred])
    sample.add("Referral F1", lambda s, r: 2 * (s & r).sum() / (s.sum() + r.sum()), sick, referred)
    both = [(t.assessment.grade, t.assessment.dme) == (t.row.grade, t.row.dme) for t in trials if t.row.dme is not None]
    _add_share(figures, "Grade and DME both right", both)


def _cleared(photographs: Sequence[Trial]) -> bool:
    """No alarm, and each eye that was photographed has a gradable picture of its macula."""
    seen = {trial.row.eye for trial in photographs if trial.graded and trial.assessment.macula_visible}
    return all(trial.row.eye in seen and not trial.assessment.referable for trial in photographs)


def _by_patient(trials: Sequence[Trial], figures: Figures) -> None:
    patients = [[trials[index] for index in members] for members in _patients(trials)]

    def anyone(test: Callable[[Trial], object]) -> Array:
        return np.array([any(map(test, photographs)) for photographs in patients], bool)

    severe, referable = anyone(lambda trial: (trial.row.grade or 0) >= Grade.SEVERE_NPDR), anyone(_is_referable)
    flagged, cleared = anyone(lambda trial: trial.assessment.flagged), np.array(list(map(_cleared, patients)), bool)
    _add_share(figures, "Severe patients flagged", flagged[severe])
    _add_share(figures, "Other patients not flagged", ~flagged[~severe])
    _add_share(figures, "Severe patients cleared", cleared[severe])
    _add_share(figures, "Referable patients not cleared", ~cleared[referable])
    _add_share(figures, "Other patients cleared", cleared[~referable])


def _gradability(trials: Sequence[Trial], figures: Figures) -> None:
    fundus = [trial for trial in trials if trial.row.fundus]
    _add_share(figures, "Good photographs graded", [trial.graded for trial in fundus if trial.row.good])
    _add_share(
        figures, "Poor photographs set aside", [not trial.graded for trial in fundus if trial.row.gradable is False]
    )
    _add_share(figures, "EyeQ's good photographs graded", [trial.graded for trial in fundus if trial.row.eyeq == 0])
    _add_share(figures, "EyeQ's rejects set aside", [not trial.graded for trial in fundus if trial.row.eyeq == 2])
    _add_share(figures, "Other pictures given a grade", [trial.graded for trial in trials if not trial.row.fundus])
    _add_share(figures, "Eye side right", [t.assessment.eye is t.row.eye for t in fundus if t.row.eye and t.graded])
    for disease in OtherDisease:
        noticed = [
            not t.graded or t.assessment.referable or bool(t.assessment.other_disease)
            for t in fundus
            if t.row.names(disease)
        ]
        _add_share(figures, f"Eyes with {disease} sent to a reader", noticed)
    healthy = [bool(trial.assessment.other_disease) for trial in fundus if trial.row.grade == 0]
    _add_share(figures, "Healthy eyes suspected of other disease", healthy)


def _landmarks(trials: Sequence[Trial], figures: Figures) -> None:
    """A landmark that was not found is taken to be at the picture's centre."""
    for name in ("disc", "fovea"):
        marked = [trial for trial in trials if getattr(trial.row, name) and trial.assessment.frame]
        errors = []
        for trial in marked:
            frame, found = trial.assessment.frame, [getattr(trial.assessment, f"{name}_{axis}") for axis in "xy"]
            assert frame is not None
            point = (frame.width / 2, frame.height / 2) if None in found else found
            errors.append(np.hypot(*np.subtract(point, getattr(trial.row, name))) * 4288 / frame.width)
        _Sample(marked, figures).add(f"Mean {name} error, px of a 4288-px frame", np.mean, np.array(errors))


def dice(tallies: Array) -> float:
    total = tallies.sum(axis=0)
    return float(2 * total[1, THRESHOLD:].sum() / (total[1].sum() + total[:, THRESHOLD:].sum()))


def average_precision(tallies: Array) -> float:
    others, lesions = tallies.sum(axis=0)[:, ::-1]
    return float(np.nansum(lesions * lesions.cumsum() / (lesions + others).cumsum()) / lesions.sum())


def _segmentation(trials: Sequence[Trial], figures: Figures) -> None:
    for layer in Layer:
        drawn = [trial for trial in trials if layer in trial.tallies]
        sample, tallies = _Sample(drawn, figures), np.array([trial.tallies[layer] for trial in drawn])
        name = layer.name.lower().replace("_", " ")
        if layer in LESIONS:
            sample.add(f"AUPR, {name}", average_precision, tallies)
            sample.add(f"Dice, {name}", dice, tallies)
        else:  # by photograph, so that a camera of many pixels does not outvote the others
            sample.add(f"Dice, {name}", np.nanmean, np.array([dice(each[None]) for each in tallies]))


def measure(trials: Sequence[Trial]) -> Figures:
    figures: Figures = {}
    with_grade = [trial for trial in trials if trial.row.grade is not None]
    _by_patient(with_grade, figures)
    _by_photograph(with_grade, figures)
    _gradability(trials, figures)
    _landmarks(trials, figures)
    _segmentation(trials, figures)
    _Sample(trials, figures).add(
        "Seconds of one core a photograph", np.mean, np.array([trial.seconds for trial in trials])
    )
    return figures
