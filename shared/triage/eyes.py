"""Each eye's findings so far, in the form of a reading, which a clinician confirms or changes."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

from retinaq.shared.domain import Grade, Laterality
from retinaq.shared.triage.evidence import SIDES, Photograph, worst_findings
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.reading import EyeReading, Gradability, Treatment

Suspicion = Literal["severe", "referable"]


def suggested_eyes(facts: Facts) -> dict[Laterality, EyeReading]:
    """The worst of the standing decision, the model's view of the rest, and disease that other readings found."""
    photographs = {p.id: p for p in facts.photographs}
    eyes = {}
    for side in SIDES:
        views = [facts.standing.reading.eyes[side]] if facts.standing else []
        views.append(model_eye(facts.unread, side, absent=side in facts.history.absent))
        views += [f.eye for f in facts.carried if f.eye.referable and f.side_on(photographs[f.photograph]) is side]
        eyes[side] = reduce(_worse, views)
    return eyes


def model_eye(photographs: Sequence[Photograph], side: Laterality, *, absent: bool = False) -> EyeReading:
    found = worst_findings(p for p in photographs if p.shown_side is side)
    if found.grade is not None and (found.gradable or found.grade >= Grade.MODERATE_NPDR or found.dme):
        return EyeReading(grade=found.grade, dme=found.dme)
    return EyeReading(gradability=Gradability.ABSENT if absent else Gradability.UNGRADABLE)


def suspicion_beyond(eye: EyeReading, photographs: Sequence[Photograph]) -> Suspicion | None:
    """What the model fears of an eye's photographs beyond these findings, which alone would reassure."""
    found = worst_findings(photographs)
    if found.flagged and not eye.threatens_sight:
        return "severe"
    return "referable" if found.referable and not eye.referable else None


def _worse(one: EyeReading, other: EyeReading) -> EyeReading:
    if other.grade is None and not other.treatment:
        return one
    treatment = Treatment.ACTIVE if other.treatment is Treatment.ACTIVE else one.treatment or other.treatment
    grade = max((eye.grade for eye in (one, other) if eye.grade is not None), default=None)
    if grade is None:
        return EyeReading(gradability=Gradability.UNGRADABLE, treatment=treatment)
    dme = max((eye.dme for eye in (one, other) if eye.dme is not None), default=None)
    return EyeReading(grade=grade, dme=dme, treatment=treatment)
