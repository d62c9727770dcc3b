from dataclasses import replace

import numpy as np
import pytest

from retinaq.shared.thresholds.fit import Goal, fit, logit
from retinaq.shared.thresholds.patients import Patient, Patients
from retinaq.shared.thresholds.proposal import lowered, propose
from retinaq.shared.triage.programme import Rules
from tests.support.simulated_programme import MODEL, Population, thresholds_learned

OTHERS = Population.made_up(20_000, seed=999)
RULES = Rules()


def programme(size, shift, seed=0, audit=0.1):
    return Population.made_up(size, seed).shifted(shift).as_read(audit=audit, seed=seed)


def proposed(people, rules=RULES):
    return propose(Patients(people, MODEL), MODEL, rules)


@pytest.mark.parametrize("shift", [-2, 2])
def test_a_simulated_programme_learns_thresholds_that_hold_for_other_patients(shift):
    others = OTHERS.shifted(shift)
    best = others.specificity(others.best())
    assert others.sensitivity(MODEL) < 0.8 or others.specificity(MODEL) < best - 0.15
    for size in (150, 500):
        learned = [thresholds_learned(programme(size, shift, seed)) for seed in range(30)]
        assert np.mean([others.sensitivity(each) >= 0.92 for each in learned]) >= 0.9
    assert np.median([others.specificity(each) for each in learned]) > best - 0.05


def test_a_proposal_meets_the_programmes_own_target_when_cross_validated():
    people = programme(800, 2, audit=1)
    usual, strict = proposed(people), proposed(people, Rules(referable_sensitivity=0.98))
    assert usual.verdict == strict.verdict == "better"
    assert usual.after.sensitivity.low < 0.95 <= usual.after.sensitivity.value < usual.after.sensitivity.high
    assert strict.after.sensitivity.value >= 0.98
    assert MODEL.referable < strict.after.thresholds.referable < usual.after.thresholds.referable
    assert usual.after.per_hundred.needlessly_referred < usual.before.per_hundred.needlessly_referred - 10


def test_few_readings_move_a_threshold_less_than_many():
    goal = Goal.of_referral(MODEL, RULES)

    def move(size):
        samples = (Patients(programme(size, 2, seed), MODEL).referable(1) for seed in range(8))
        return np.mean(
            [logit(fit(sample, goal, MODEL.referable).threshold) - logit(MODEL.referable) for sample in samples]
        )

    assert 0 < move(45) < 0.6 * move(1000)


def test_one_wrong_label_neither_lowers_a_threshold_nor_drags_a_proposal():
    people = programme(400, 1)
    audited = [each for each in people if each.referable is not None and each.p_referable < MODEL.referable]
    assert len(audited) > 10 and not any(each.referable for each in audited)
    for wrong in audited:
        mislabelled = [replace(each, referable=True, severe=True) if each is wrong else each for each in people]
        assert lowered(Patients(mislabelled, MODEL), MODEL, RULES) is None
        assert proposed(mislabelled).after.thresholds.referable >= MODEL.referable


def test_thresholds_fall_by_themselves_only_when_the_whole_interval_is_below_the_target():
    assert lowered(Patients(programme(600, 0), MODEL), MODEL, RULES) is None
    found = lowered(Patients(programme(1500, -2), MODEL), MODEL, RULES)
    assert found.before.sensitivity.high < 0.95 <= found.after.sensitivity.high
    assert not found.after.thresholds.exceeds(MODEL)
    assert OTHERS.shifted(-2).sensitivity(found.after.thresholds) > 0.92


def test_with_too_few_severe_patients_only_referable_is_refitted():
    found = proposed([replace(each, severe=False) for each in programme(500, -2)])
    assert found.after.thresholds.referable < MODEL.referable
    assert found.after.thresholds.flagged == MODEL.flagged
    assert found.after.severe_sensitivity is None


@pytest.mark.parametrize(
    ("people", "words"),
    [
        ([], "This camera has 0"),
        (programme(20, 0), "10 patients read as referable"),
        (programme(500, 0, audit=0), "whom the model cleared"),
    ],
)
def test_too_few_readings_propose_nothing(people, words):
    found = proposed(people)
    assert (found.verdict, found.after.thresholds) == ("too few", MODEL)
    assert words in found.explanation
    assert lowered(Patients(people, MODEL), MODEL, RULES) is None


def test_a_backlog_of_low_scores_is_no_ground_for_clearing_them():
    people = [
        replace(each, referable=None, severe=False) if 0.12 <= each.p_referable < 0.8 else each
        for each in programme(800, 2)
    ]
    assert proposed(people).after.thresholds.referable == MODEL.referable


def test_misses_lower_nothing_while_the_referred_are_unread():
    people = [Patient(0.9, 0.01)] * 50 + [Patient(0.01, 0.001, referable=sick) for sick in [True] * 3 + [False] * 40]
    assert lowered(Patients(people, MODEL), MODEL, RULES) is None


def test_readings_that_do_not_follow_the_scores_raise_nothing():
    population = Population.made_up(300)
    shuffled = replace(population, grade=np.random.default_rng(0).permutation(population.grade))
    assert not proposed(shuffled.as_read(audit=1)).after.thresholds.exceeds(MODEL)
