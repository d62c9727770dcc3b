import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from retinaq.workers.grading.decision import Evidence
from retinaq.workers.grading.outputs import GRADE, OUTPUTS
from retinaq.workers.labels import Labelled
from retinaq.workers.training.calibrate import Observation, calibrate, recalibrate
from retinaq.workers.training.comparison import before_and_after
from retinaq.workers.training.thresholds import require_enough


def test_a_grader_that_was_taught_no_other_disease_suspects_none():
    random, observations = np.random.default_rng(0), []
    for number in range(200):
        grade, outputs = number % 5, random.normal(-4.6, 0.15, OUTPUTS)
        outputs[GRADE] = 3 * (grade - np.arange(4) - 0.5) + random.normal(size=4)
        evidence = Evidence(outputs, np.zeros(4), np.zeros(3), np.zeros(0))
        observations.append(Observation(Labelled("set", Path(), str(number), 1, grade), evidence, -3, True))
    calibration = calibrate(observations)
    assert {each.evidence.other_disease(calibration) for each in observations} == {""}


def observed(poor, **labels):
    random = np.random.default_rng(0)
    for number, score in enumerate(poor):
        grade, outputs = number % 5, np.full(OUTPUTS, -4.6)
        outputs[GRADE] = 3 * (grade - np.arange(4) - 0.5) + random.normal(size=4) - (0, 0, 0, 2)
        evidence = Evidence(outputs, grade + random.normal(size=4), np.zeros(3), np.zeros(0))
        yield Observation(Labelled("set", Path(), str(number), 1, grade, **labels), evidence, score, True)


def test_readers_who_judged_quality_set_the_line_for_poor_photographs():
    scores = np.linspace(-10, -2, 200)
    assert -2.5 < calibrate([*observed(scores, gradable=True), *observed(scores + 5)]).poor < -2.3
    assert calibrate(list(observed(scores))).poor == 0


def test_with_too_few_severe_patients_only_referable_is_refitted():
    everyone = list(observed(np.zeros(200)))
    start = calibrate(everyone)
    start = start.model_copy(update={"cuts": start.cuts.model_copy(update={"referable": 1e-30})})
    camp = [each for each in everyone if each.row.grade < 3][:98] + everyone[3:5]
    require_enough([each.row for each in camp], sick_from=2)

    new = recalibrate(start, camp)
    assert new.cuts.referable > start.cuts.referable
    assert (new.cuts.flagged, new.cuts.grades[2:]) == (start.cuts.flagged, start.cuts.grades[2:])
    assert new.grade_weights[2:] == start.grade_weights[2:]
    table = before_and_after(start, new, camp).splitlines()
    before, after = re.findall(r"(\d+) of 66", table[2])
    assert int(after) < int(before) == 66
    assert "urgent flag" in table[5]


def test_microaneurysms_raise_no_grade_above_1_and_the_magnifier_raises_all():
    random, observations = np.random.default_rng(0), list(observed(np.zeros(400)))
    for place, each in enumerate(observations):
        magnified = 3 * (each.row.grade - np.arange(4) - 0.5) + random.normal(size=4)
        observations[place] = replace(each, evidence=replace(each.evidence, magnified=magnified))
    calibration = calibrate(observations)
    _, lesions, magnified, _ = np.split(np.array(calibration.grade_weights), [4, 8, 12], axis=1)
    assert calibration.format == 2
    assert lesions[0, 0] > 0 and not lesions[1:, 0].any()
    assert (magnified.diagonal() > 0.5).all()
