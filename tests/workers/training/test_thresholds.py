from pathlib import Path

import numpy as np
import pytest

from retinaq.workers.labels import LabelError, Labelled
from retinaq.workers.training.thresholds import by_patient, choose_cuts, for_sensitivity, require_enough


def eyes(*grades, source="set"):
    return [Labelled(source, Path(), str(index // 2), 1, grade) for index, grade in enumerate(grades)]


def test_a_patient_takes_the_worse_eye_and_sets_never_share_patients():
    assert by_patient(np.array([1, 3, 2, 0, 4]), eyes(0, 0, 0, 0) + eyes(0, source="tent")).tolist() == [3, 2, 4]


def test_a_threshold_gives_its_sensitivity_on_new_patients():
    random = np.random.default_rng(0)
    chosen = [for_sensitivity(random.random(60) / 2, np.ones(60, bool), 0.95) for _ in range(400)]
    assert 1 - 2 * np.mean(chosen) == pytest.approx(0.95, abs=0.005)


def cuts_for(scores_by_grade):
    """One eye a patient, with these chances of being referable."""
    grades = [grade for grade, scores in scores_by_grade.items() for _ in scores]
    referable = np.concatenate(list(scores_by_grade.values()))
    rows = [Labelled("set", Path(), str(index), 1, grade) for index, grade in enumerate(grades)]
    return choose_cuts(np.column_stack([referable**0.5, referable, referable**2, referable**9]), rows)


HEALTHY, MILD, PLAINLY_SICK = np.linspace(0, 0.1, 200), np.linspace(0.02, 0.22, 60), np.linspace(0.9, 1, 40)


def test_plainly_sick_patients_do_not_raise_the_threshold_over_slight_disease():
    well = {0: HEALTHY, 1: MILD, 3: PLAINLY_SICK}
    slight, plain = (cuts_for(well | {2: moderate}).referable for moderate in (np.linspace(0.1, 1, 60), PLAINLY_SICK))
    assert plain == pytest.approx(slight, abs=0.02)


def test_without_mild_eyes_the_threshold_stays_next_to_the_healthy():
    assert cuts_for({0: HEALTHY, 3: PLAINLY_SICK}).referable == pytest.approx(0.09)


def test_mild_eyes_that_look_healthy_refer_no_more_than_a_fifth_of_the_well():
    assert cuts_for({0: HEALTHY, 1: HEALTHY, 3: PLAINLY_SICK}).referable == pytest.approx(0.08, abs=0.001)


def test_sensitivity_wins_when_the_sick_look_well():
    assert cuts_for({0: HEALTHY, 1: MILD, 2: HEALTHY, 3: PLAINLY_SICK}).referable < 0.01


def test_too_few_sick_patients_cannot_set_a_threshold():
    with pytest.raises(LabelError, match="have 20 and 2"):
        require_enough(eyes(*[0] * 40, 3, 3, 4, 4))
