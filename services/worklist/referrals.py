"""What came of a referral: the calls made about it, its appointment, the hospital's report and its outcome."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import ColumnElement, Connection, Row, func, insert, select

from retinaq.services.http import audit
from retinaq.services.http.fields import BLANK_IS_NONE, Body, Day, Line
from retinaq.services.http.roles import Caller
from retinaq.services.http.stale import Change
from retinaq.services.worklist.episodes import find_episode, lock_case
from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import calls, referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Grade
from retinaq.shared.refusal import Conflict, NotFound, Refusal
from retinaq.shared.triage.care import Attendance, HospitalTreatment, changes_for
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.episode import decision_of, load_rules, retriage_patients
from retinaq.shared.triage.facts import Referral
from retinaq.shared.triage.reading import Action, Outcome
from retinaq.shared.triage.referrals import close_escalation, record_booking, record_outcome

CallNote = Annotated[Line | None, BLANK_IS_NONE, Field(description="Kept as the note of a call")]
IS_CURRENT = (referrals.c.episode_id == episodes.c.id) & (referrals.c.id == episodes.c.referral_id)
"""Joins each episode to the referral that counts."""
_case = episodes.alias()
_UNREACHABLE_BY_A_LAPTOP = (
    select(_case.c.referral_id)
    .join(proposals, proposals.c.episode_id == _case.c.id)
    .where(proposals.c.settled_at.is_(None), proposals.c.value == Outcome.UNREACHABLE.value)
    .where(proposals.c.action == Action.IMMEDIATE.value)
)
IS_ESCALATED = (referrals.c.action == Action.IMMEDIATE.value) & (
    ((referrals.c.outcome == Outcome.UNREACHABLE.value) & ~referrals.c.escalation_closed)
    | (referrals.c.id.in_(_UNREACHABLE_BY_A_LAPTOP) & referrals.c.closed_at.is_(None))
)
"""A laptop's outcome waits for a clinician, but the alarm that it raises does not."""
_LONGEST_WAIT = timedelta(days=2 * 366)


class Ending(Change):
    """What you leave out stays, and null takes a value away."""

    outcome: Literal["treated", "seen", "declined", "unreachable", "open"] | None = Field(
        None, description="Without it, what follows from the attendance and the hospital's report"
    )
    hospital: Annotated[Line | None, BLANK_IS_NONE] = None
    appointment_on: Annotated[Day | None, BLANK_IS_NONE] = None
    attendance: Annotated[Attendance | None, BLANK_IS_NONE] = None
    attended_on: Annotated[Day | None, BLANK_IS_NONE] = None
    hospital_left_grade: Annotated[Grade | None, BLANK_IS_NONE] = None
    hospital_right_grade: Annotated[Grade | None, BLANK_IS_NONE] = None
    treatment: Annotated[HospitalTreatment | None, BLANK_IS_NONE] = None
    note: CallNote = None

    @model_validator(mode="after")
    def _say_something(self) -> Self:
        if not (self.outcome or self.note or self.model_fields_set - {"outcome", "note", "was"}):
            raise ValueError("nothing was changed: give an outcome, or one of the other fields")
        return self


class NewCall(Body):
    note: Line


class Call(BaseModel):
    episode_id: int
    caller: str
    created_at: datetime
    note: str


def load_calls(connection: Connection, which: ColumnElement[bool]) -> list[Call]:
    caller = func.coalesce(calls.c.caller_name, users.c.name).label("caller")
    rows = connection.execute(select(calls, caller).join(users).where(which).order_by(*calls.c["created_at", "id"]))
    return [Call(**row._asdict()) for row in rows]


def end_referral(connection: Connection, caller: Caller, referral_id: int, ending: Ending) -> Referral:
    """Record how far a referral has got, or how it ended. To mend a slip, open it again."""
    episode, decision, current = _lock_referral(connection, caller, referral_id)
    ending.refuse_if_stale(current.model_dump(mode="json"))
    changes = changes_for(current, ending.model_dump(exclude_unset=True))
    _check_days(changes, episode.started_on)
    if current.missed and current.appointment_on and changes.get("appointment_on") and "missed" in changes:
        add_call(connection, caller, episode.id, NewCall(note=f"Missed the appointment of {current.appointment_on}"))
    if ending.note:
        add_call(connection, caller, episode.id, NewCall(note=ending.note))
    # The audit log outlasts an erasure, so it names the fields and leaves out what they say.
    detail: dict[str, object] = {"referral": referral_id, "changed": sorted(changes)}
    if outcome := changes.pop("outcome", None):
        record_outcome(connection, current, outcome, decision, load_rules(connection), details=changes)
        detail["outcome"] = outcome
    else:
        record_booking(connection, current, changes)
    action = "referral-outcome" if outcome else "referral-booking"
    audit.record(connection, action, episode_id=episode.id, site_id=episode.site_id, detail=detail)
    return _triaged(connection, episode, referral_id)


def end_escalation(connection: Connection, caller: Caller, referral_id: int, reason: NewCall) -> Referral:
    """The patient stays among those who are unreachable."""
    episode, _, current = _lock_referral(connection, caller, referral_id)
    if not current.escalated:
        raise Conflict("This referral is not escalated. Reload the page.")
    add_call(connection, caller, episode.id, reason)
    close_escalation(connection, current)
    detail = {"referral": referral_id}
    audit.record(connection, "close-escalation", episode_id=episode.id, site_id=episode.site_id, detail=detail)
    return _triaged(connection, episode, referral_id)


def count_escalated(connection: Connection, *which: ColumnElement[bool]) -> int:
    counting = select(func.count()).select_from(referrals.join(episodes, IS_CURRENT))
    return connection.execute(counting.where(IS_ESCALATED, *which)).scalar_one()


def recent_hospitals(connection: Connection, site_id: int) -> list[str]:
    """Those of the site's referrals, among the programme's latest, so that one hospital keeps one spelling."""
    latest = select(*referrals.c["episode_id", "hospital"]).order_by(referrals.c.id.desc()).limit(2000).subquery()
    named = select(latest.c.hospital).join(episodes, episodes.c.id == latest.c.episode_id).distinct()
    return sorted(filter(None, connection.scalars(named.where(episodes.c.site_id + 0 == site_id))))


def add_call(connection: Connection, caller: Caller, episode_id: int, call: NewCall) -> None:
    episode = find_episode(connection, caller, episode_id)
    connection.execute(insert(calls).values(episode_id=episode_id, user_id=caller.id, note=call.note))
    audit.record(connection, "note-call", episode_id=episode_id, site_id=episode.site_id)


def _lock_referral(connection: Connection, caller: Caller, referral_id: int) -> tuple[Row[Any], Decision, Referral]:
    found = connection.execute(select(episodes).join(referrals).where(referrals.c.id == referral_id)).first()
    if found is None or not caller.may_see(found.site_id):
        raise NotFound("There is no such referral.")
    episode = lock_case(connection, caller, found.id)
    decision = decision_of(episode)
    if decision.referral is None or decision.referral.id != referral_id:
        raise Conflict("A later reading or correction has replaced this referral.")
    return episode, decision, decision.referral


def _check_days(changes: Mapping[str, Any], screened_on: date) -> None:
    """A year that is mistyped would hide a missed appointment."""
    latest = now().date() + timedelta(days=1)  # it is already tomorrow further east
    for name, words in (("appointment_on", "The appointment"), ("attended_on", "The day of attendance")):
        if changes.get(name) and changes[name] < screened_on - timedelta(days=1):
            raise Refusal(f"{words}, {changes[name]}, is before the screening of {screened_on}.")
    if changes.get("attended_on") and changes["attended_on"] > latest:
        raise Refusal(f"The day of attendance, {changes['attended_on']}, is still to come. Is it their appointment?")
    if changes.get("appointment_on") and changes["appointment_on"] > latest + _LONGEST_WAIT:
        raise Refusal(f"The appointment, {changes['appointment_on']}, is over two years away. Check its year.")


def _triaged(connection: Connection, episode: Row[Any], referral_id: int) -> Referral:
    """What a hospital found bears on the patient's later screenings too."""
    retriage_patients(connection, [episode.patient_id], [episode.id])
    return Referral(**connection.execute(select(referrals).where(referrals.c.id == referral_id)).one()._asdict())
