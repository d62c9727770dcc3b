"""A camera's patients under one model, as the fit needs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retinaq.shared.assessment import Thresholds
from retinaq.shared.thresholds.sample import Sample, weights


@dataclass(frozen=True, slots=True)
class Patient:
    p_referable: float
    p_severe: float
    """Each is the highest of their photographs'."""
    referable: bool | None = None
    """As a clinician decided. None while unread."""
    severe: bool = False
    always_referred: bool = False
    always_flagged: bool = False
    """By an alarm that no threshold moves."""
    needed_reader: bool = False
    """Whether something other than the audit draw puts them on the worklist."""


class Patients:
    def __init__(self, patients: Sequence[Patient], in_force: Thresholds, earlier: Sequence[float] = ()) -> None:
        """`earlier` has the other thresholds for `referable` that decided which of them were read."""

        def each(name: str, kind: type = bool) -> NDArray[Any]:
            return np.array([getattr(patient, name) for patient in patients], kind)

        self.in_force = in_force
        read = np.array([patient.referable is not None for patient in patients], bool)
        weight = np.zeros(len(patients))
        self.severe = Sample(each("p_severe", float), each("always_flagged"), read, each("severe"), weight)
        self._referable = Sample(each("p_referable", float), each("always_referred"), read, each("referable"), weight)
        score = self.referable(in_force.flagged).score
        weight[:] = weights(score, read, each("needed_reader"), in_force.referable, earlier)

    def referable(self, flagged_from: float) -> Sample:
        """Whoever is flagged is referred too."""
        return replace(self._referable, certain=self._referable.certain | (self.severe.score >= flagged_from))
