"""A clinician's reading of an episode, and the referral that follows from findings."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from retinaq.shared.domain import DmeRisk, Grade, Laterality, Status, Tier
from retinaq.shared.triage.evidence import Concern, History, Photograph


class State(StrEnum):
    """What an episode waits for."""

    UNREAD = "unread"
    SECOND_READ = "second_read"
    ARBITRATION = "arbitration"
    REVIEWED = "reviewed"

    @property
    def between_reads(self) -> bool:
        return self in (State.SECOND_READ, State.ARBITRATION)


class Action(StrEnum):
    """What is to happen to the patient, most pressing first."""

    IMMEDIATE = "immediate"
    ROUTINE = "routine"
    DILATED_EXAM = "dilated_exam"
    RECALL = "recall"

    def is_milder_than(self, other: "Action") -> bool:
        order = list(Action)
        return order.index(self) > order.index(other)


class Outcome(StrEnum):
    """How a referral ended. It is withdrawn when a later reading finds no need for it."""

    OPEN = "open"
    TREATED = "treated"
    SEEN = "seen"
    DECLINED = "declined"
    UNREACHABLE = "unreachable"
    WITHDRAWN = "withdrawn"


class Gradability(StrEnum):
    GRADABLE = "gradable"
    UNGRADABLE = "ungradable"
    ABSENT = "absent"


class Treatment(StrEnum):
    """The state of an eye that has had laser or injections."""

    STABLE = "stable"
    ACTIVE = "active"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class EyeReading(_Frozen):
    """One eye as a clinician found it. An empty `dme` means that the macula could not be judged."""

    gradability: Gradability = Gradability.GRADABLE
    grade: Grade | None = None
    dme: DmeRisk | None = None
    treatment: Treatment | None = None

    @model_validator(mode="after")
    def _grade_only_what_is_gradable(self) -> Self:
        if self.gradability is Gradability.GRADABLE:
            if self.grade is None:
                raise ValueError("a gradable eye needs a grade")
        elif self.grade is not None or self.dme is not None:
            raise ValueError(f"an eye that is {self.gradability} has no grade and no DME risk")
        if self.gradability is Gradability.ABSENT and self.treatment:
            raise ValueError("an absent eye cannot be recorded as treated")
        return self

    @property
    def threatens_sight(self) -> bool:
        """Severe or proliferative disease that treatment has not settled."""
        if self.treatment:
            return self.treatment is Treatment.ACTIVE
        return (self.grade or 0) >= Grade.SEVERE_NPDR

    @property
    def referable(self) -> bool:
        return bool((self.grade or 0) >= Grade.MODERATE_NPDR or self.dme or self.treatment)


def recommended_action(eyes: Sequence[EyeReading], concerns: Sequence[Concern] = ()) -> Action:
    """The referral that the findings call for."""
    oedema = any(eye.dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER for eye in eyes)
    if oedema or Concern.SUDDEN_LOSS in concerns or any(eye.threatens_sight for eye in eyes):
        return Action.IMMEDIATE
    if concerns or any(eye.referable for eye in eyes):
        return Action.ROUTINE
    present = [eye for eye in eyes if eye.gradability is not Gradability.ABSENT]
    if not present or any(eye.dme is None for eye in present):
        return Action.DILATED_EXAM
    return Action.RECALL


class Seen(_Frozen):
    """What was in front of the reader, so that anything that comes later reopens the episode."""

    sides: dict[str, Laterality | None]
    failed: tuple[str, ...] = ()
    concerns: tuple[Concern, ...] = ()

    @classmethod
    def of(cls, photographs: Sequence[Photograph], history: History) -> Self:
        shown = sorted(
            (p for p in photographs if not p.pending and p.status is not Status.REJECTED), key=lambda p: p.id
        )
        return cls(
            sides={p.id: p.stated_eye for p in shown},
            failed=tuple(p.id for p in shown if p.status is Status.FAILED),
            concerns=history.concerns,
        )

    def was_corrected(self, photographs: Sequence[Photograph]) -> bool:
        """Whether a photograph that was read has since moved to another patient or to the other eye."""
        now = {p.id: p.stated_eye for p in photographs}
        return any(job not in now or now[job] != side for job, side in self.sides.items())

    def unread(self, photographs: Sequence[Photograph]) -> list[Photograph]:
        """Photographs that came later, and failed ones that have been tried again."""
        return [
            p
            for p in photographs
            if p.status is not Status.REJECTED
            and (p.id not in self.sides or (p.id in self.failed and p.status is not Status.FAILED))
        ]


class Reading(_Frozen):
    """One clinician's findings and choice of referral."""

    left: EyeReading
    right: EyeReading
    action: Action
    seen: Seen

    @property
    def eyes(self) -> dict[Laterality, EyeReading]:
        return {Laterality.RIGHT: self.right, Laterality.LEFT: self.left}

    @property
    def grade(self) -> Grade | None:
        """The worse eye's. One healthy eye beside an ungradable one is not "no DR"."""
        worst = max((eye.grade for eye in self.eyes.values() if eye.grade is not None), default=None)
        unseen = any(eye.gradability is Gradability.UNGRADABLE for eye in self.eyes.values())
        return None if unseen and worst is Grade.NO_DR else worst

    @property
    def dme(self) -> DmeRisk | None:
        return max((eye.dme for eye in self.eyes.values() if eye.dme is not None), default=None)

    @property
    def referable(self) -> bool:
        return self.action in (Action.IMMEDIATE, Action.ROUTINE) or self.left.referable or self.right.referable

    @property
    def tier(self) -> Tier:
        if self.action is Action.IMMEDIATE:
            only_oedema = self.dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER and not (
                self.left.threatens_sight or self.right.threatens_sight or Concern.SUDDEN_LOSS in self.seen.concerns
            )
            return Tier.REFER if only_oedema else Tier.URGENT
        return {Action.ROUTINE: Tier.REFER, Action.DILATED_EXAM: Tier.UNGRADABLE}.get(self.action, Tier.CLEAR)

    def agrees_with(self, other: "Reading") -> bool:
        return (self.left, self.right, self.action) == (other.left, other.right, other.action)
