"""What a photograph's labels teach: a target for each output, and a weight, which is zero where it is unknown."""

import numpy as np

from retinaq.shared.domain import OtherDisease
from retinaq.workers.arrays import Array
from retinaq.workers.grading.outputs import DME, GRADE, OTHER, OUTPUTS
from retinaq.workers.labels import Labelled

# A reader who names only these saw the retina well and named no retinopathy. They teach what looks like it and is not.
_LOOKALIKES = (
    "drusen",
    "glaucoma",
    "myopia",
    "dry age-related",
    "epiretinal",
    "myelinated",
    "lens dust",
    "vitreous deg",
)


def only_looks_like_retinopathy(row: Labelled) -> bool:
    named = [any(word in finding for word in _LOOKALIKES) for finding in row.findings]
    return row.grade is None and bool(named) and all(named)


def grade_lesson(row: Labelled) -> tuple[Array, Array]:
    """For "grade above 0" to "grade above 3"."""
    targets, weights = np.zeros((2, 4), np.float32)
    if row.grade is not None:
        targets[:], weights[:] = row.grade > np.arange(4), (0.8, 1.3, 1, 1)
        if row.names(OtherDisease.LASER_SCARS):  # some readers grade what is left, and others what was
            weights[2:] *= targets[2:]
    elif "dme" in row.findings:  # macular oedema is referable, whatever the grade
        targets[:2], weights[:] = 1, (0.5, 0.4, 0, 0.3 * ("npdr" in row.findings))
    elif only_looks_like_retinopathy(row):
        weights[1:] = 0.5
    return targets, weights


def lesson(row: Labelled, names_other_disease: bool) -> tuple[Array, Array]:
    """For every output of the grader."""
    targets, weights = np.zeros((2, OUTPUTS), np.float32)
    targets[GRADE], weights[GRADE] = grade_lesson(row)
    if row.dme is not None:
        targets[DME], weights[DME] = row.dme > np.arange(2), 1
    elif row.grade in (0, 1):  # a hard exudate would make it grade 2
        weights[DME] = 0.2
    if names_other_disease:
        targets[OTHER], weights[OTHER] = [row.names(disease) for disease in OtherDisease], 0.5
    elif row.grade == 0:
        weights[OTHER] = 0.15
    return 0.01 + 0.98 * targets, weights
