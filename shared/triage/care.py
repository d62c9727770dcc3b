"""What is arranged for a referred patient, and what the hospital finds and does."""

from collections.abc import Mapping
from datetime import date
from enum import StrEnum, auto
from typing import Any, Literal

from pydantic import BaseModel, Field, computed_field

from retinaq.shared.domain import Grade
from retinaq.shared.refusal import Refusal
from retinaq.shared.triage.reading import ATTENDED, Action, Outcome

Attendance = Literal["attended", "missed"]


class HospitalTreatment(StrEnum):
    NOT_NEEDED = auto()
    PLANNED = auto()
    LASER = auto()
    INJECTIONS = auto()
    LASER_AND_INJECTIONS = auto()
    SURGERY = auto()
    OTHER = auto()

    @property
    def was_given(self) -> bool:
        return self not in (HospitalTreatment.NOT_NEEDED, HospitalTreatment.PLANNED)


class Booking(BaseModel):
    """It ends nothing, and never moves the day by which the referral is due."""

    hospital: str | None = None
    appointment_on: date | None = None
    missed: bool = Field(False, description="Whether the patient did not come to that appointment")


class HospitalReport(BaseModel):
    """Only a referral that was met has one."""

    attended_on: date | None = None
    hospital_left_grade: Grade | None = None
    hospital_right_grade: Grade | None = None
    treatment: HospitalTreatment | None = None

    @property
    def found_disease(self) -> bool:
        grades = (self.hospital_left_grade or 0, self.hospital_right_grade or 0)
        return max(grades) >= Grade.MODERATE_NPDR or self.treatment not in (None, HospitalTreatment.NOT_NEEDED)


BOOKING, REPORT = tuple(Booking.model_fields), tuple(HospitalReport.model_fields)


class Course(Booking, HospitalReport):
    """How far a referral has got."""

    action: Action
    outcome: Outcome
    escalation_closed: bool = Field(False, description="Whether a clinician has said that no more can be done")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def attendance(self) -> Attendance | None:
        return "attended" if self.outcome in ATTENDED else "missed" if self.missed else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def escalated(self) -> bool:
        """The patient was to go at once, and could not be reached."""
        return self.action is Action.IMMEDIATE and self.outcome is Outcome.UNREACHABLE and not self.escalation_closed


def changes_for(course: Course, said: Mapping[str, Any]) -> dict[str, Any]:
    """What follows from a person's word on some fields, on the `outcome` or on the `attendance`.

    The result has an `outcome` unless only the booking changes. What is not said stays, unless it is now untrue.
    """
    changes = {name: said[name] for name in (*BOOKING, *REPORT) if name in said}
    if changes.get("appointment_on", course.appointment_on) not in (None, course.appointment_on):
        changes["missed"] = False
    if "attendance" in said:
        changes["missed"] = said["attendance"] == "missed"
    outcome = _outcome_for(course, said)
    if outcome not in ATTENDED:
        changes |= dict.fromkeys(REPORT)
    elif "treatment" not in said and course.treatment and course.treatment.was_given != (outcome is Outcome.TREATED):
        changes["treatment"] = None
    changes = {name: value for name, value in changes.items() if value != getattr(course, name)}
    if said.get("outcome") or outcome is not course.outcome or changes.keys() & set(REPORT):
        changes["outcome"] = outcome
    return changes


def _outcome_for(course: Course, said: Mapping[str, Any]) -> Outcome:
    """A hospital's report shows that the patient came, and a treatment that was given, that they were treated."""
    treatment, attendance = said.get("treatment"), said.get("attendance")
    came = attendance == "attended" or any(said.get(name) is not None for name in REPORT)
    if came and attendance == "missed":
        raise Refusal("A patient who missed their appointment has no day of attendance, hospital's grade or treatment.")
    if said.get("outcome"):
        outcome = Outcome(said["outcome"])
        if (attendance == "missed") if outcome in ATTENDED else came:
            raise Refusal(f"The outcome “{outcome}” does not fit what you say of their attendance.")
        if treatment and treatment.was_given != (outcome is Outcome.TREATED):
            raise Refusal(f"The outcome “{outcome}” does not fit that treatment. Leave the outcome out: it follows.")
        return outcome
    if treatment:
        return Outcome.TREATED if treatment.was_given else Outcome.SEEN
    if course.outcome not in ATTENDED and came:
        return Outcome.SEEN
    if course.outcome not in ATTENDED:
        rebooked = said.get("appointment_on") not in (None, course.appointment_on)  # so they were reached after all
        return Outcome.OPEN if rebooked and course.outcome is not Outcome.DIED else course.outcome
    if "attendance" in said and not came:
        return Outcome.OPEN
    return Outcome.SEEN if "treatment" in said and course.treatment else course.outcome
