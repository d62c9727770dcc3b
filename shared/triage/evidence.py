"""What is known about one episode: its photographs with the model's results, and the patient's history."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from retinaq.shared.domain import OUTCOMES, Caution, DmeRisk, Grade, Laterality, Method, OtherDisease, Status, Tier

POOREST_ACCEPTED_ACUITY = 6 / 12

SIDES = (Laterality.RIGHT, Laterality.LEFT)
"""As a clinician faces the patient."""

GRADE_NAMES = {
    Grade.NO_DR: "no DR",
    Grade.MILD_NPDR: "mild NPDR",
    Grade.MODERATE_NPDR: "moderate NPDR",
    Grade.SEVERE_NPDR: "severe NPDR",
    Grade.PDR: "PDR",
}


@dataclass(frozen=True, slots=True)
class Photograph:
    """One file and its current result. While it is graded again, it keeps the findings of the last time."""

    id: str
    status: Status
    reason: str = ""
    stated_eye: Laterality | None = None
    detected_eye: Laterality | None = None
    eye_confident: bool = False
    macula_visible: bool = False
    grade: Grade | None = None
    dme: DmeRisk | None = None
    severity: float | None = None
    flagged: bool = False
    referable: bool = False
    other_disease: str = ""
    method: Method = Method.DEFAULT
    side_confirmed: bool = False
    """Whether a person held to `stated_eye` after the picture had contradicted it, which outranks the model."""
    is_copy: bool = False
    """Whether the same file came earlier under another patient of the site. It can raise an alarm, and clear no eye."""
    tier_before_profile: Tier | None = None
    """What it called for, before it was graded again, unasked, under a new profile of its camera."""
    caution: Caution | None = None

    @property
    def eye(self) -> Laterality | None:
        """The side as stated, else as detected beyond doubt."""
        return self.stated_eye or (self.detected_eye if self.eye_confident else None)

    @property
    def shown_side(self) -> Laterality | None:
        """Which eye to show it under. Here a doubtful detection is better than none."""
        return self.eye or self.detected_eye

    @property
    def side_in_conflict(self) -> bool:
        return self.eye_confident and not self.side_confirmed and self.detected_eye not in (None, self.eye)

    @property
    def pending(self) -> bool:
        return self.status not in OUTCOMES

    @property
    def is_stray(self) -> bool:
        """Whether it is no photograph of an eye. A rejected one with an alarm, such as a montage, still shows one."""
        return self.status is Status.REJECTED and not self.referable

    @property
    def can_be_read(self) -> bool:
        return not (self.pending or self.is_stray)

    @property
    def other_diseases(self) -> list[OtherDisease]:
        return [disease for disease in OtherDisease if disease in self.other_disease]

    @property
    def shows_whole_eye(self) -> bool:
        """Whether this photograph alone makes its eye gradable."""
        return self.status is Status.GRADED and self.macula_visible and not (self.side_in_conflict or self.is_copy)


@dataclass(frozen=True, slots=True)
class EyeFindings:
    """The worst of each finding over some photographs."""

    gradable: bool
    grade: Grade | None
    dme: DmeRisk | None
    flagged: bool
    referable: bool


def worst_findings(photographs: Iterable[Photograph]) -> EyeFindings:
    """Join the photographs of one eye, or of one patient. A retake can add to a finding but never lift it."""
    taken = list(photographs)
    return EyeFindings(
        gradable=any(p.shows_whole_eye for p in taken),
        grade=max((p.grade for p in taken if p.grade is not None), default=None),
        dme=max((p.dme for p in taken if p.dme is not None), default=None),
        flagged=any(p.flagged for p in taken),
        referable=any(p.referable for p in taken),
    )


def worst_first(photographs: Iterable[Photograph], side: Laterality) -> list[Photograph]:
    """What to show for one eye. A photograph of no known side is shown for both."""
    own = [p for p in photographs if p.shown_side in (side, None) and p.can_be_read]
    return sorted(own, key=lambda p: (p.flagged, p.referable, p.shows_whole_eye, p.severity or 0), reverse=True)


class Concern(StrEnum):
    """Something in the patient's history that changes the tier, and never the grade."""

    SUDDEN_LOSS = "sudden loss of vision"
    POOR_LEFT_ACUITY = "left acuity worse than 6/12"
    POOR_RIGHT_ACUITY = "right acuity worse than 6/12"
    PREGNANT = "pregnant"
    TREATED_BEFORE = "earlier laser or injections"


@dataclass(frozen=True, slots=True)
class History:
    """What the camp recorded. Acuity is decimal Snellen, so 6/12 is 0.5."""

    sudden_loss: bool = False
    pregnant: bool = False
    treated_before: bool = False
    acuity_left: float | None = None
    acuity_right: float | None = None
    absent: frozenset[Laterality] = frozenset()

    @property
    def concerns(self) -> tuple[Concern, ...]:
        present = {
            Concern.SUDDEN_LOSS: self.sudden_loss,
            Concern.POOR_LEFT_ACUITY: self._sees_poorly(Laterality.LEFT, self.acuity_left),
            Concern.POOR_RIGHT_ACUITY: self._sees_poorly(Laterality.RIGHT, self.acuity_right),
            Concern.PREGNANT: self.pregnant,
            Concern.TREATED_BEFORE: self.treated_before,
        }
        return tuple(concern for concern, holds in present.items() if holds)

    def _sees_poorly(self, eye: Laterality, acuity: float | None) -> bool:
        return eye not in self.absent and acuity is not None and acuity < POOREST_ACCEPTED_ACUITY
