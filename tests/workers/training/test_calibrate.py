from pathlib import Path

import numpy as np

from retinaq.workers.grading.decision import Evidence
from retinaq.workers.grading.outputs import GRADE, OUTPUTS
from retinaq.workers.labels import Labelled
from retinaq.workers.training.calibrate import Observation, calibrate


def test_a_grader_that_was_taught_no_other_disease_suspects_none():
    random, observations = np.random.default_rng(0), []
    for number in range(200):
        grade, outputs = number % 5, random.normal(-4.6, 0.15, OUTPUTS)
        outputs[GRADE] = 3 * (grade - np.arange(4) - 0.5) + random.normal(size=4)
        evidence = Evidence(outputs, np.zeros(4), np.zeros(3))
        observations.append(Observation(Labelled("set", Path(), str(number), 1, grade), evidence, -3, True))
    calibration = calibrate(observations)
    assert {each.evidence.other_disease(calibration) for each in observations} == {""}


def observed(poor, **labels):
    random = np.random.default_rng(0)
    for number, score in enumerate(poor):
        grade, outputs = number % 5, np.full(OUTPUTS, -4.6)
        outputs[GRADE] = 3 * (grade - np.arange(4) - 0.5) + random.normal(size=4) - (0, 0, 0, 2)
        evidence = Evidence(outputs, grade + random.normal(size=4), np.zeros(3))
        yield Observation(Labelled("set", Path(), str(number), 1, grade, **labels), evidence, score, True)


def test_readers_who_judged_quality_set_the_line_for_poor_photographs():
    scores = np.linspace(-10, -2, 200)
    assert -2.5 < calibrate([*observed(scores, gradable=True), *observed(scores + 5)]).poor < -2.3
    assert calibrate(list(observed(scores))).poor == 0
