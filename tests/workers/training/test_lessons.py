from pathlib import Path

import pytest

from retinaq.workers.labels import Labelled
from retinaq.workers.training.lessons import grade_lesson


@pytest.mark.parametrize(
    ("grade", "findings", "above"),
    [
        (2, (), [1, 1, 0, 0]),
        (2, ("laser spot",), [1, 1, None, None]),
        (4, ("laser spot",), [1, 1, 1, 1]),
        (None, ("dme",), [1, 1, None, None]),
        (None, ("npdr", "dme"), [1, 1, None, 0]),
        (None, ("drusen",), [None, 0, 0, 0]),
        (None, ("drusen", "diabetic retinopathy"), [None] * 4),
        (None, (), [None] * 4),
    ],
)
def test_a_label_teaches_only_what_it_says(grade, findings, above):
    targets, weights = grade_lesson(Labelled("set", Path(), "1", 2, grade, findings=findings))
    assert [target if weight else None for target, weight in zip(targets, weights, strict=True)] == above
