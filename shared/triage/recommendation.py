"""The referral that findings call for."""

from collections.abc import Iterable, Mapping, Sequence

from retinaq.shared.domain import DmeRisk, Laterality
from retinaq.shared.triage.evidence import Concern, Photograph, worst_findings
from retinaq.shared.triage.reading import Action, EyeReading, Gradability, OtherFinding, most_pressing


def recommend(
    eyes: Mapping[Laterality, EyeReading],
    others: Iterable[OtherFinding],
    photographs: Sequence[Photograph],
    concerns: Iterable[Concern],
) -> Action:
    """For a whole reading: both eyes, the other findings and the history."""
    present = [eye for eye in eyes.values() if eye.gradability is not Gradability.ABSENT]
    all_seen = present and all(eye.dme is not None for eye in present)
    return most_pressing(
        *(action_for_eye(eye, _photographs_of(side, eye, photographs)) for side, eye in eyes.items()),
        action_for_others(others),
        action_for_history(concerns),
        Action.RECALL if all_seen else Action.DILATED_EXAM,
    )


def action_for_eye(eye: EyeReading, photographs: Iterable[Photograph]) -> Action:
    """Where the reader gave the eye no grade, or its macula no DME risk, the model's suspicion of it stands."""
    model = worst_findings(photographs)
    ungraded = eye.grade is None
    dme = model.dme if eye.dme is None else eye.dme
    if eye.threatens_sight or dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER or (ungraded and model.flagged):
        return Action.IMMEDIATE
    return Action.ROUTINE if eye.referable or dme or (ungraded and model.referable) else Action.RECALL


def action_for_others(others: Iterable[OtherFinding]) -> Action:
    return most_pressing(*(found.action for found in others))


def action_for_history(concerns: Iterable[Concern]) -> Action:
    return most_pressing(*(Action.IMMEDIATE if one is Concern.SUDDEN_LOSS else Action.ROUTINE for one in concerns))


def _photographs_of(side: Laterality, eye: EyeReading, photographs: Sequence[Photograph]) -> list[Photograph]:
    """One of no known side may be of any eye that the patient has."""
    sides = (side,) if eye.gradability is Gradability.ABSENT else (side, None)
    return [p for p in photographs if p.shown_side in sides]
