"""What a laptop and its centre tell each other. Their ids differ, so a file goes by batch, path and hash."""

import hashlib
import json
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, model_validator

from retinaq.services.http.fields import Body, Day, Line, Note
from retinaq.services.intake.schemas import FilePath, Sha256
from retinaq.services.worklist.proposals import ABSENT, BOOKING, PRESENT, REFERRAL
from retinaq.shared.domain import Caution, Grade, Laterality, Tier
from retinaq.shared.register.details import Details
from retinaq.shared.triage.care import HospitalTreatment
from retinaq.shared.triage.decision import Advice
from retinaq.shared.triage.evidence import Concern
from retinaq.shared.triage.facts import Referral
from retinaq.shared.triage.marks import PatientStatus, Subject
from retinaq.shared.triage.programme import LONGEST_RECALL_MONTHS
from retinaq.shared.triage.reading import Action, EyeReading, OtherFinding, Outcome, State


def _is_plausible(moment: datetime) -> datetime:
    if not 1900 <= moment.year < 3000:
        raise ValueError("give a time between the years 1900 and 2999")
    return moment.astimezone(UTC)


CASES_A_REQUEST = 20
_MOST = 10_000  # of anything in one case
Moment = Annotated[AwareDatetime, AfterValidator(_is_plausible)]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def _is_a_referral(action: Action) -> Action:
    if action is Action.RECALL:
        raise ValueError("recall is no referral")
    return action


class File(Body):
    batch: Line = Field(description="The batch's key")
    path: FilePath
    sha256: Sha256
    stored: bool = Field(description="Whether the sender has its original")


class Shown(Body):
    """A photograph as its reader saw it."""

    file: File | None = Field(description="Null once it has been erased")
    stated_eye: Laterality | None
    shown_side: Laterality | None


class SentCaution(Body):
    file: File
    caution: Caution


class Measures(Body):
    """What the dashboard counts of a reading, as it was where the reading was made."""

    referable: bool
    left_grade: Grade | None
    right_grade: Grade | None
    model_left_grade: Grade | None
    model_right_grade: Grade | None
    model_referable: bool
    tier: Tier
    waited_hours: float = Field(allow_inf_nan=False)
    late: bool


class SentReading(Body):
    key: Sha256
    reader: Line
    made_at: Moment
    step: State
    provisional: bool = Field(description="Whether it awaits another reader")
    carried: bool = Field(False, description="Whether it decides nothing where it was made, though its findings count")
    left: EyeReading
    right: EyeReading
    action: Action
    other_findings: list[OtherFinding] = Field(max_length=len(OtherFinding))
    note: Note
    earlier_notes: list[Note] = Field(max_length=_MOST)
    shown: list[Shown] = Field(max_length=_MOST)
    concerns: list[Concern] = Field(max_length=len(Concern))
    measures: Measures


class SentBooking(Body):
    hospital: Line | None = None
    appointment_on: Day | None = None
    missed: bool = False


class SentReferral(SentBooking):
    action: Annotated[Action, AfterValidator(_is_a_referral)]
    due_on: Day
    outcome: Outcome
    closed_at: Moment | None
    attended_on: Day | None = None
    hospital_left_grade: Grade | None = None
    hospital_right_grade: Grade | None = None
    treatment: HospitalTreatment | None = None
    escalation_closed: bool = False

    @classmethod
    def of(cls, referral: Referral) -> Self:
        return cls(**referral.model_dump(include=set(cls.model_fields)))


class SentCall(Body):
    caller: Line
    made_at: Moment
    note: Line


class SentConsent(Body):
    made_at: Moment
    phone: Line
    given: bool


class StatedMark(Body):
    subject: Subject
    value: Line
    said_on: Day
    author: Line

    @model_validator(mode="after")
    def _fit_subject(self) -> Self:
        months = map(str, range(LONGEST_RECALL_MONTHS + 1))
        if self.value not in (list(PatientStatus) if self.subject is Subject.STATUS else months):
            raise ValueError(f"give a patient's status, or up to {LONGEST_RECALL_MONTHS} months")
        return self


class SentMark(StatedMark):
    """The laptop's last on its subject, until the centre has had its say."""

    key: Sha256
    replaces: list[Line] = Field(max_length=_MOST, description="The values that its author knew of")


class Change(Body):
    """The referral, its booking or an absent eye, as changed since the last push, or while that waits."""

    key: Sha256
    subject: Literal["referral", "booking", "left", "right"]
    value: Literal["open", "treated", "seen", "declined", "unreachable", "absent", "present", "booking"]
    was: SentBooking = Field(SentBooking(), description="For a booking: how the last push left it")
    reopens: bool = Field(False, description="Whether this same referral had ended")

    @model_validator(mode="after")
    def _fit_subject(self) -> Self:
        is_of_an_eye = self.subject not in (REFERRAL, BOOKING)
        if is_of_an_eye != (self.value in (ABSENT, PRESENT)) or (self.subject == BOOKING) != (self.value == BOOKING):
            raise ValueError("a referral has an outcome, and an eye is absent or present")
        return self


class Whose(Body):
    """Enough of a case to find it."""

    batch: Line = Field(description="The key of one of its batches")
    known: Details = Field(description="The patient, their history and the day of the screening")
    created_at: Moment
    files: list[File] = Field(max_length=_MOST)


class SentCase(Whose):
    source: Sha256 = Field(description="The same at every push of this case")
    held: list[Sha256] = Field(
        max_length=_MOST, description="The keys of all its readings, in the order that they came"
    )
    readings: list[SentReading] = Field(max_length=_MOST, description="Those that did not come from the centre")
    referrals: list[SentReferral] = Field(max_length=_MOST, description="The last is the one that counts")
    calls: list[SentCall] = Field(max_length=_MOST)
    consents: list[SentConsent] = Field(max_length=_MOST)
    told: Advice | None = Field(None, description="What the laptop's own last message told the patient")
    cautions: list[SentCaution] = Field([], max_length=_MOST, description="What the centre's grades may not clear")
    absent: list[Laterality] = Field(max_length=2)
    changes: list[Change] = Field(max_length=4)
    marks: list[SentMark] = Field([], max_length=len(Subject))
    is_marked: bool = Field(False, description="Whether the laptop holds a status or an interval for this patient")

    @model_validator(mode="after")
    def _hold_together(self) -> Self:
        if not {reading.key for reading in self.readings} <= set(self.held):
            raise ValueError("every reading's key must be in `held`")
        if not self.referrals and any(change.subject in (REFERRAL, BOOKING) for change in self.changes):
            raise ValueError("a change of the referral needs the referral")
        return self

    @property
    def has_acts(self) -> bool:
        return bool(self.readings or self.calls or self.consents or self.changes or self.marks)


class Questions(Body):
    cases: list[Whose] = Field(max_length=CASES_A_REQUEST)


class Erased(BaseModel):
    erased: list[bool] = Field(description="In the order asked")


class SentCases(Body):
    cases: list[SentCase] = Field(max_length=CASES_A_REQUEST)


class Fate(StrEnum):
    TAKEN = "taken"
    INCOMPLETE = "incomplete"
    ERASED = "erased"


class Answer(BaseModel):
    """What the centre holds of one case, once it has taken the laptop's word."""

    fate: Fate = Field(description="Nothing is taken of a case that is `incomplete`: its files must come first")
    has_originals: bool = Field(False, description="Whether the centre has every original that the laptop has")
    corrected: bool = Field(False, description="Whether the centre has given one of its photographs to someone else")
    being_graded: bool = Field(False, description="Whether the model's results may yet change the decision")
    readings: list[SentReading] = Field([], description="Those that nobody has overruled, the gravest first")
    stands: bool = Field(False, description="Whether the gravest is the decision")
    settled: bool = Field(False, description="Whether it is also confirmed, and may lower any alarm")
    disputed: bool = Field(False, description="Whether a reading waits for a clinician")
    referral: SentReferral | None = None
    absent: list[Laterality] = []
    marks: list[StatedMark] = Field([], description="The patient's status and interval, where they are not the usual")
    waiting: list[str] = Field([], description="The subjects of the changes that wait for a clinician")


class Answers(BaseModel):
    cases: list[Answer] = Field(description="In the order sent")
