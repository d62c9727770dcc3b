"""A clinician's reading of an episode."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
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

    @property
    def refers(self) -> bool:
        """Whether it is for something found. A dilated examination is for what could not be seen."""
        return self in (Action.IMMEDIATE, Action.ROUTINE)


def most_pressing(*actions: Action) -> Action:
    return min(actions, key=list(Action).index, default=Action.RECALL)


def mildest(*actions: Action) -> Action:
    return max(actions, key=list(Action).index)


class Outcome(StrEnum):
    """How a referral ended. It is withdrawn when a reading or a correction leaves no need for it."""

    OPEN = "open"
    TREATED = "treated"
    SEEN = "seen"
    DECLINED = "declined"
    UNREACHABLE = "unreachable"
    DIED = "died"
    WITHDRAWN = "withdrawn"


ATTENDED = (Outcome.SEEN, Outcome.TREATED)
LOST = (Outcome.DECLINED, Outcome.UNREACHABLE, Outcome.DIED)


class OtherFinding(StrEnum):
    CATARACT = "cataract"
    GLAUCOMA = "suspected glaucoma"
    MACULAR_DEGENERATION = "macular degeneration"
    VEIN_OCCLUSION = "vein occlusion"
    HYPERTENSIVE_RETINOPATHY = "hypertensive retinopathy"

    @property
    def action(self) -> Action:
        """The referral that it calls for by itself."""
        return {
            OtherFinding.VEIN_OCCLUSION: Action.IMMEDIATE,
            OtherFinding.GLAUCOMA: Action.ROUTINE,
            OtherFinding.MACULAR_DEGENERATION: Action.ROUTINE,
        }.get(self, Action.RECALL)


class Gradability(StrEnum):
    GRADABLE = "gradable"
    UNGRADABLE = "ungradable"
    ABSENT = "absent"


class Treatment(StrEnum):
    """The state of an eye that has had laser or injections."""

    STABLE = "stable"
    ACTIVE = "active"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class EyeReading(Frozen):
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

    def is_worse_than(self, other: "EyeReading") -> bool:
        """Whether it has more of anything that needs an eye doctor."""
        return self.referable and (
            (self.grade or 0) > (other.grade or 0)
            or (self.dme or 0) > (other.dme or 0)
            or (self.threatens_sight and not other.threatens_sight)
        )


def tier_of(
    action: Action, eyes: Iterable[EyeReading], others: Collection[OtherFinding], concerns: Collection[Concern] = ()
) -> Tier:
    """A referral's tier. One that is made at once only for macular oedema heads `refer`, and is not `urgent`."""
    if action is not Action.IMMEDIATE:
        return {Action.ROUTINE: Tier.REFER, Action.DILATED_EXAM: Tier.UNGRADABLE}.get(action, Tier.CLEAR)
    read = list(eyes)
    oedema = any(eye.dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER for eye in read)
    more = Concern.SUDDEN_LOSS in concerns or OtherFinding.VEIN_OCCLUSION in others
    return Tier.REFER if oedema and not (more or any(eye.threatens_sight for eye in read)) else Tier.URGENT


class Seen(Frozen):
    """What was in front of the reader, so that anything that comes later reopens the episode."""

    sides: dict[str, Laterality | None]
    failed: tuple[str, ...] = ()
    concerns: tuple[Concern, ...] = ()

    @classmethod
    def of(cls, photographs: Sequence[Photograph], history: History) -> Self:
        shown = sorted((p for p in photographs if p.can_be_read), key=lambda p: p.id)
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
            if not p.is_stray and (p.id not in self.sides or (p.id in self.failed and p.status is not Status.FAILED))
        ]


class Reading(Frozen):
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
        return self.action.refers or self.left.referable or self.right.referable

    def has_worse_eye_than(self, other: "Reading") -> bool:
        """The same findings with left and right exchanged are no worse."""
        pairings = ((other.left, other.right), (other.right, other.left))
        return all(self.left.is_worse_than(left) or self.right.is_worse_than(right) for left, right in pairings)


@dataclass(frozen=True)
class Review:
    """A reading as it was saved. Its other findings and `earlier_notes` include those that it carried over."""

    id: int
    read_round: int
    read_on: date
    reading: Reading
    other_findings: tuple[OtherFinding, ...] = ()
    note: str = ""
    earlier_notes: tuple[str, ...] = ()
    unconfirmed: bool = False
    """Whether it came from a laptop on an uploader's word, and so may lower no alarm."""

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (*self.earlier_notes, self.note))))

    @property
    def tier(self) -> Tier:
        reading = self.reading
        return tier_of(reading.action, reading.eyes.values(), self.other_findings, reading.seen.concerns)

    def is_worse_than(self, other: "Review") -> bool:
        return (
            self.reading.has_worse_eye_than(other.reading)
            or any(found.action.refers for found in self.other_findings if found not in other.other_findings)
            or any(concern not in other.reading.seen.concerns for concern in self.reading.seen.concerns)
        )
