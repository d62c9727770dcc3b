"""A programme that reads whom the model does not clear and a random audit, checks its camera, and takes the advice."""

from dataclasses import dataclass

import numpy as np

from retinaq.shared.assessment import Thresholds
from retinaq.shared.thresholds.fit import chance, logit
from retinaq.shared.thresholds.patients import Patient, Patients
from retinaq.shared.thresholds.proposal import lowered, propose
from retinaq.shared.triage.programme import Rules

MODEL = Thresholds(referable=0.12, flagged=0.04)


@dataclass(frozen=True)
class Population:
    p_referable: np.ndarray
    p_severe: np.ndarray
    grade: np.ndarray
    dme: np.ndarray  # as the model found, which refers at any threshold

    @classmethod
    def made_up(cls, size, seed=0):
        """A quarter are referable, and each score is the true chance."""
        random = np.random.default_rng(seed)
        logits, luck = random.normal(-2.5, 3.2, size), random.logistic(size=size)
        severe = 2.5 * logits - 8
        return cls(
            chance(logits), chance(severe), 2 * (logits > luck) + (np.minimum(logits, severe) > luck), np.zeros(size)
        )

    def __getitem__(self, chosen):
        return Population(self.p_referable[chosen], self.p_severe[chosen], self.grade[chosen], self.dme[chosen])

    def shifted(self, by):
        return Population(*(chance(logit(p) + by) for p in (self.p_referable, self.p_severe)), self.grade, self.dme)

    def referred(self, thresholds):
        return (self.p_referable >= thresholds.referable) | (self.p_severe >= thresholds.flagged) | (self.dme > 0)

    def sensitivity(self, thresholds):
        return self.referred(thresholds)[self.grade >= 2].mean()

    def specificity(self, thresholds):
        return 1 - self.referred(thresholds)[self.grade < 2].mean()

    def best(self, sensitivity=0.95):
        """The highest threshold that catches this share, chosen with every grade known."""
        sick = np.sort(np.where(self.dme, 1, self.p_referable)[self.grade >= 2])
        return Thresholds(referable=sick[int((1 - sensitivity) * len(sick))], flagged=1)

    def as_read(self, thresholds=MODEL, audit=0.1, seed=0):
        read = self.referred(thresholds) | (np.random.default_rng(seed).random(len(self.grade)) < audit)
        return [
            Patient(p, severe, bool(grade >= 2) if was_read else None, bool(was_read and grade >= 3), bool(dme))
            for p, severe, grade, dme, was_read in zip(*vars(self).values(), read, strict=True)
        ]


def thresholds_learned(people, model=MODEL):
    """After any automatic lowering, and one check whose proposal is activated."""
    automatic = lowered(Patients(people, model), model, Rules())
    in_force = automatic.after.thresholds if automatic else model
    return propose(Patients(people, in_force, [model.referable]), model, Rules()).after.thresholds
