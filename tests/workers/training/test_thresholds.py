from pathlib import Path

import numpy as np
import pytest

from retinaq.workers.labels import LabelError, Labelled
from retinaq.workers.training.calibrate import require_enough
from retinaq.workers.training.thresholds import by_patient, for_sensitivity


def eyes(*grades, source="set"):
    return [Labelled(source, Path(), str(index // 2), 1, grade) for index, grade in enumerate(grades)]


def test_a_patient_takes_the_worse_eye_and_sets_never_share_patients():
    assert by_patient(np.array([1, 3, 2, 0, 4]), eyes(0, 0, 0, 0) + eyes(0, source="tent")).tolist() == [3, 2, 4]


def test_a_threshold_gives_its_sensitivity_on_new_patients():
    random = np.random.default_rng(0)
    chosen = [for_sensitivity(random.random(60) / 2, np.ones(60, bool), 0.95) for _ in range(400)]
    assert 1 - 2 * np.mean(chosen) == pytest.approx(0.95, abs=0.005)


def test_too_few_sick_patients_cannot_set_a_threshold():
    with pytest.raises(LabelError, match="have 20 and 2"):
        require_enough(eyes(*[0] * 40, 3, 3, 4, 4))
