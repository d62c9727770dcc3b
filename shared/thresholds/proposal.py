"""Whether a camera's thresholds should change: what an administrator is offered, and what cannot wait for one."""

from dataclasses import dataclass

from retinaq.shared.assessment import Thresholds
from retinaq.shared.thresholds.fit import LOWEST, Fitted, Goal, aimed_at_target, chance, expected_sick, fit, logit
from retinaq.shared.thresholds.patients import Patients
from retinaq.shared.thresholds.report import Counts, Estimate, PerHundred, Proposal, Standing, Verdict
from retinaq.shared.thresholds.sample import Sample
from retinaq.shared.triage.programme import Rules

FEWEST_PATIENTS = 10  # read as sick
_FEWEST_ON_A_SIDE = 3  # read above the threshold in force, and as many below it
_FEWEST_MISSES = 2  # so that one wrong label lowers nothing
_READ_OF_THOSE_CLEARED = 0.5  # a raise needs this share read among the patients whom it would clear
_WORTH_A_CHANGE = 0.01  # of all patients, spared an alarm


@dataclass(frozen=True)
class _Advice:
    """For one alarm."""

    threshold: float
    words: str = ""
    fitted: Fitted | None = None


def propose(patients: Patients, model: Thresholds, rules: Rules) -> Proposal:
    now, referral = patients.in_force, Goal.of_referral(model, rules)
    if lacking := _lacking(patients.referable(now.flagged), now.referable):
        standing, counts = Standing(thresholds=now), count(patients, now)
        return Proposal(verdict=Verdict.TOO_FEW, explanation=lacking, counts=counts, before=standing, after=standing)
    severe = _Advice(now.flagged, "Too few severe patients have been read to refit the urgent flag.")
    if patients.severe.sick_count >= FEWEST_PATIENTS:
        severe = _advise(patients.severe, now.flagged, Goal.of_flag(model, rules))
    sample = patients.referable(severe.threshold)
    referable = _advise(sample, now.referable, referral)
    if severe.threshold > now.flagged and sample.sensitivity(referable.threshold) < referral.target:
        severe = _Advice(now.flagged, "The urgent flag stays as it is.")  # it is what refers some who need it
        referable = _advise(patients.referable(now.flagged), now.referable, referral)
    return _proposal(patients, model, rules, referable, severe)


def lowered(patients: Patients, model: Thresholds, rules: Rules) -> Proposal | None:
    """Lower thresholds, if the readings leave no doubt that those in force catch too few."""
    now = patients.in_force
    if _unread_side(patients.referable(now.flagged), now.referable):
        return None
    severe = _Advice(now.flagged)
    if patients.severe.sick_count >= FEWEST_PATIENTS:
        severe = _low_enough(patients.severe, now.flagged, Goal.of_flag(model, rules))
    referable = _low_enough(patients.referable(now.flagged), now.referable, Goal.of_referral(model, rules))
    if (referable.threshold, severe.threshold) == (now.referable, now.flagged):
        return None
    return _proposal(patients, model, rules, referable, severe)


def count(patients: Patients, thresholds: Thresholds) -> Counts:
    referable, severe = patients.referable(thresholds.flagged), patients.severe
    return Counts(
        patients=len(referable.score),
        read=int(referable.read.sum()),
        referable=referable.sick_count,
        severe=severe.sick_count,
        missed=referable.missed(thresholds.referable) + severe.missed(thresholds.flagged),
    )


def _lacking(sample: Sample, threshold: float) -> str:
    if sample.sick_count < FEWEST_PATIENTS:
        return f"A check needs {FEWEST_PATIENTS} patients read as referable. This camera has {sample.sick_count}."
    return _unread_side(sample, threshold)


def _unread_side(sample: Sample, threshold: float) -> str:
    """No weight can speak for a side of the threshold that nobody has read."""
    for side, name in ((sample.score < threshold, "cleared"), (sample.score >= threshold, "referred")):
        read, needed = int(sample.read[side].sum()), min(_FEWEST_ON_A_SIDE, int(side.sum()))
        if read < needed:
            return f"A check needs {needed} readings of patients whom the model {name}. This camera has {read}."
    return ""


def _advise(sample: Sample, now: float, goal: Goal) -> _Advice:
    fitted, sick = fit(sample, goal, now), expected_sick(sample, goal)
    caught, target = sick[sample.score >= now].sum(), f"the target of {100 * goal.target:g}%"
    expected = caught / sick.sum()
    if min(expected, sample.sensitivity(now)) < goal.target:
        short = _shortfall(sample, now, goal)
        if sample.sensitivity(now) < goal.target and sample.missed(now) < _FEWEST_MISSES:
            if caught >= goal.target * (sick.sum() - 1):
                return _Advice(now, f"{short} That rests on one reading, which is too little: have it read again.")
        elif sample.sensitivity(now) >= goal.target:
            short = (
                f"Readers have found few misses, but this camera's scores run low: counting the unread, about "
                f"{expected:.1%} of {goal.kind} patients are caught, against {target}."
            )
        if fitted.meets_target and fitted.threshold < now:
            return _Advice(fitted.threshold, f"{short} A lower threshold meets it.", fitted)
        return _Advice(now, f"{short} No other threshold can be shown to meet it: have any missed case read again.")
    cleared = (sample.score >= now) & (sample.score < fitted.threshold)
    if not fitted.meets_target or cleared.mean() < _WORTH_A_CHANGE:
        return _Advice(now, f"The threshold for {goal.kind} patients meets {target}, and no other is clearly better.")
    higher = f"A higher threshold for {goal.kind} patients"
    if sample.read[cleared].mean() < _READ_OF_THOSE_CLEARED:
        return _Advice(now, f"{higher} may do, but most of those whom it would clear are still unread.")
    return _Advice(fitted.threshold, f"{higher} raises fewer false alarms, and still meets {target}.", fitted)


def _low_enough(sample: Sample, now: float, goal: Goal) -> _Advice:
    """If the readings rule out the threshold in force, the curve's, or one below it if they rule that out too."""

    def is_ruled_out(threshold: float) -> bool:
        return sample.missed(threshold) >= _FEWEST_MISSES and sample.estimate(threshold).high < goal.target

    if not is_ruled_out(now):
        return _Advice(now)
    threshold = min(aimed_at_target(sample, goal), now)
    while threshold > LOWEST and is_ruled_out(threshold):
        threshold = max(round(float(chance(logit(threshold) - 0.25)), 6), LOWEST)
    return _Advice(threshold, _shortfall(sample, now, goal))


def _shortfall(sample: Sample, threshold: float, goal: Goal) -> str:
    found = sample.estimate(threshold)
    return (
        f"By the readings, {found.value:.1%} of {goal.kind} patients are caught ({found.low:.0%} to {found.high:.0%}), "
        f"against the target of {100 * goal.target:g}%."
    )


def _proposal(patients: Patients, model: Thresholds, rules: Rules, referable: _Advice, severe: _Advice) -> Proposal:
    now, referral = patients.in_force, Goal.of_referral(model, rules)
    after = _standing(patients, referral, referable, severe)
    assert after.thresholds is not None
    return Proposal(
        verdict=Verdict.NO_BETTER if after.thresholds == now else Verdict.BETTER,
        explanation=f"{referable.words} {severe.words}".strip(),
        model_thresholds=model,
        counts=count(patients, after.thresholds),
        before=_standing(patients, referral, _Advice(now.referable), _Advice(now.flagged)),
        after=after,
    )


def _standing(patients: Patients, referral: Goal, referable: _Advice, severe: _Advice) -> Standing:
    sample = patients.referable(severe.threshold)
    sick, referred = expected_sick(sample, referral), sample.score >= referable.threshold
    shares = {
        "referred": referred,
        "caught": sick * referred,
        "needlessly_referred": (1 - sick) * referred,
        "missed": sick * ~referred,
        "flagged": patients.severe.score >= severe.threshold,
    }
    return Standing(
        thresholds=Thresholds(referable=referable.threshold, flagged=severe.threshold),
        per_hundred=PerHundred(**{name: round(100 * float(each.mean()), 1) for name, each in shares.items()}),
        sensitivity=_estimate(sample, referable),
        severe_sensitivity=_estimate(patients.severe, severe),
    )


def _estimate(sample: Sample, advice: _Advice) -> Estimate | None:
    if not sample.sick_count:
        return None
    return sample.estimate(advice.fitted.held_out if advice.fitted else advice.threshold)
