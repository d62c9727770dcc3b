"""Marking a patient as dead, moved or opted out, and giving them a recall interval of their own."""

from datetime import date
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, func, select, update

from retinaq.services.http import audit
from retinaq.services.http.roles import Caller
from retinaq.services.http.stale import Change
from retinaq.services.worklist.episodes import find_episode, lock_case
from retinaq.services.worklist.linking import of_same_person
from retinaq.services.worklist.referrals import CallNote, NewCall, add_call
from retinaq.shared import outbox
from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import patient_marks
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.episode import decision_of, load_rules, retriage_patients
from retinaq.shared.triage.marks import USUAL, PatientStatus, Subject
from retinaq.shared.triage.programme import LONGEST_RECALL_MONTHS
from retinaq.shared.triage.referrals import end_by_death
from retinaq.shared.triage.stored_marks import MARKS, add_mark

SIGNED_MARKS = MARKS.add_columns(func.coalesce(patient_marks.c.author_name, users.c.name).label("author")).join(users)


class NewStatus(Change):
    status: PatientStatus = Field(description="`active` takes a mark back")
    note: CallNote = None


class NewRecall(Change):
    months: int | None = Field(ge=1, le=LONGEST_RECALL_MONTHS, description="Null for the programme's interval")


class ShownMark(BaseModel):
    subject: Subject
    value: str = Field(description="A status, or a number of months, of which 0 is the programme's interval")
    said_on: date
    author: str


class Standing(BaseModel):
    """Of the patient, whichever of their screenings this is."""

    patient_status: PatientStatus
    death_in_doubt: bool = Field(description="Whether they were marked dead, and have been photographed since")
    recall_months: int | None = Field(description="Their own interval, if a reader has given them one")
    next_screening_on: date = Field(description="Counted from this screening")
    marks: list[ShownMark] = Field(description="Those made on this site's record, the oldest first")


def load_standing(connection: Connection, episode: Row[Any]) -> Standing:
    decision = decision_of(episode)
    own = SIGNED_MARKS.where(episodes.c.patient_id == episode.patient_id) if episode.patient_id else None
    return Standing(
        patient_status=decision.presence.status,
        death_in_doubt=decision.presence.death_in_doubt,
        recall_months=decision.own_recall.months if decision.own_recall else None,
        next_screening_on=decision.next_screening(load_rules(connection), episode.started_on),
        marks=[] if own is None else [ShownMark(**row._asdict()) for row in connection.execute(own)],
    )


def value_of(decision: Decision, subject: Subject) -> str:
    """As a mark would say it."""
    if subject is Subject.STATUS:
        return decision.presence.status.value
    return str(decision.own_recall.months) if decision.own_recall else USUAL[subject]


def set_status(connection: Connection, caller: Caller, episode_id: int, new: NewStatus) -> Standing:
    episode = _lock_patient(connection, caller, episode_id)
    presence = decision_of(episode).presence
    new.refuse_if_stale({"status": presence.status})
    if new.note:
        add_call(connection, caller, episode_id, NewCall(note=new.note))
    if new.status is not presence.status or presence.death_in_doubt:
        mark_patient(connection, caller, episode_id, Subject.STATUS, new.status.value)
    elif new.status is PatientStatus.DEAD:  # a reading may have opened a referral since
        _end_referrals(connection, caller, episode)
    return load_standing(connection, find_episode(connection, caller, episode_id))


def set_recall(connection: Connection, caller: Caller, episode_id: int, new: NewRecall) -> Standing:
    episode = _lock_patient(connection, caller, episode_id)
    own = decision_of(episode).own_recall
    new.refuse_if_stale({"months": own and own.months})
    mark_patient(connection, caller, episode_id, Subject.RECALL, str(new.months or USUAL[Subject.RECALL]))
    return load_standing(connection, find_episode(connection, caller, episode_id))


def mark_patient(
    connection: Connection, caller: Caller, episode_id: int, subject: Subject, value: str, **origin: object
) -> None:
    """The caller holds the patient's lock."""
    episode = find_episode(connection, caller, episode_id)
    add_mark(connection, episode_id, subject, value, user_id=caller.id, **origin)
    theirs = proposals.c.episode_id.in_(select(episodes.c.id).where(episodes.c.patient_id == episode.patient_id))
    same = update(proposals).where(theirs, proposals.c.subject == subject.value, proposals.c.value == value)
    connection.execute(same.where(proposals.c.settled_at.is_(None)).values(settled_at=now()))
    retriage_patients(connection, [episode.patient_id], [episode_id])
    if value == PatientStatus.DEAD:
        _end_referrals(connection, caller, episode)
    elif not decision_of(episode).presence.may_be_written_to:  # a wrong mark may have kept their result from them
        outbox.result_is_owed(connection, episode_id)
    audit.record(connection, "mark-patient", episode_id=episode_id, site_id=episode.site_id, detail={subject: value})


def _end_referrals(connection: Connection, caller: Caller, episode: Row[Any]) -> None:
    """Nobody ends a referral at a site that they may not see."""
    theirs = select(episodes).where(of_same_person(episode), caller.site_filter(episodes.c.site_id))
    for decision in map(decision_of, connection.execute(theirs).all()):
        if decision.presence.is_dead:
            end_by_death(connection, decision.referral)
    retriage_patients(connection, [episode.patient_id], [])


def _lock_patient(connection: Connection, caller: Caller, episode_id: int) -> Row[Any]:
    episode = lock_case(connection, caller, episode_id)
    if episode.patient_id is None:
        raise Conflict("Give these photographs their patient first.")
    return episode
