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
