"""The model's findings as a reading of each eye, which a clinician confirms or changes."""

from collections.abc import Mapping, Sequence
from typing import Literal

from retinaq.shared.domain import Grade, Laterality, Status
from retinaq.shared.triage.evidence import History, Photograph, worst_findings
from retinaq.shared.triage.reading import Action, EyeReading, Gradability, Reading, recommended_action

SIDES = (Laterality.RIGHT, Laterality.LEFT)
"""As a clinician faces the patient."""


def shown_side(photograph: Photograph) -> Laterality | None:
    """Which eye to show a photograph under. Here a doubtful detection is better than none."""
    return photograph.eye or photograph.detected_eye


def worst_first(photographs: Sequence[Photograph], side: Laterality) -> list[Photograph]:
    """What to show for one eye. A photograph of no known side is shown for both."""
    own = [
        p for p in photographs if shown_side(p) in (side, None) and not p.pending and p.status is not Status.REJECTED
    ]
    return sorted(own, key=lambda p: (p.flagged, p.referable, p.shows_whole_eye, p.severity or 0), reverse=True)


def suggest(
    photographs: Sequence[Photograph], history: History, earlier: Reading | None = None
) -> dict[Laterality, EyeReading]:
    """Each eye's findings. An `earlier` reading stands for the photographs that it covered."""
    if earlier is None or earlier.seen.was_corrected(photographs):
        return {side: _of_eye(photographs, side, history) for side in SIDES}
    later = earlier.seen.unread(photographs)
    return {side: _worse(earlier.eyes[side], _of_eye(later, side, history)) for side in SIDES}


def recommend(eyes: Mapping[Laterality, EyeReading], photographs: Sequence[Photograph], history: History) -> Action:
    """The referral for a reading. Where the reader gave an eye no grade, the model's suspicion of it stands."""
    action = recommended_action(list(eyes.values()), history.concerns)
    unseen: set[Laterality | None] = {side for side, eye in eyes.items() if eye.grade is None}
    if any(eye.gradability is Gradability.UNGRADABLE for eye in eyes.values()):
        unseen.add(None)
    suspicion = worst_findings(p for p in photographs if shown_side(p) in unseen)
    if suspicion.flagged:
        return Action.IMMEDIATE
    return Action.ROUTINE if suspicion.referable and action.is_milder_than(Action.ROUTINE) else action


def suspicion_beyond(eye: EyeReading, photographs: Sequence[Photograph]) -> Literal["severe", "referable"] | None:
    """What the model fears of an eye's photographs beyond these findings, which alone would reassure."""
    found = worst_findings(photographs)
    if found.flagged and not eye.threatens_sight:
        return "severe"
    return "referable" if found.referable and not eye.referable else None


def _of_eye(photographs: Sequence[Photograph], side: Laterality, history: History) -> EyeReading:
    found = worst_findings(p for p in photographs if shown_side(p) is side)
    if found.grade is not None and (found.gradable or found.grade >= Grade.MODERATE_NPDR or found.dme):
        return EyeReading(grade=found.grade, dme=found.dme)
    return EyeReading(gradability=Gradability.ABSENT if side in history.absent else Gradability.UNGRADABLE)


def _worse(read: EyeReading, later: EyeReading) -> EyeReading:
    if later.grade is None:
        return read
    dme = max((eye.dme for eye in (read, later) if eye.dme is not None), default=None)
    return EyeReading(grade=max(read.grade or Grade.NO_DR, later.grade), dme=dme, treatment=read.treatment)
