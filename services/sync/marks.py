"""A patient's status and recall interval, between a laptop and its centre."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, func, insert, select, update

from retinaq.services.http.roles import Caller, Permission
from retinaq.services.sync.schemas import SentMark, StatedMark, digest
from retinaq.services.worklist import proposals as proposing
from retinaq.services.worklist.marks import SIGNED_MARKS, value_of
from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import patient_marks
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.register import episodes
from retinaq.shared.triage.episode import decision_of, load_rules
from retinaq.shared.triage.marks import USUAL, PatientStatus, Subject
from retinaq.shared.triage.reading import Outcome
from retinaq.shared.triage.stored_marks import add_mark

_NOBODY_HERE = "The centre"


def to_send(connection: Connection, episode: Row[Any]) -> list[SentMark]:
    """A status goes with each of the patient's cases, so that no answer about another case overrules it."""
    sent = []
    for subject, rows in _own_marks(connection, episode).items():
        if rows and not (last := rows[-1]).agreed:
            value = value_of(decision_of(episode), subject) if subject is Subject.STATUS else last.value  # it may lapse
            since = max((place for place, row in enumerate(rows) if row.agreed), default=0)
            sent.append(
                SentMark(
                    key=digest(last.id, last.created_at, value),
                    subject=subject,
                    value=value,
                    said_on=last.said_on,
                    author=last.author,
                    replaces=sorted({row.value for row in rows[since:]} - {value}),
                )
            )
    return sent


def take(connection: Connection, caller: Caller, episode: Row[Any], mark: SentMark, source: str) -> int | None:
    """At the centre. Returns its proposal, unless it was taken before."""
    theirs = _of_the_patient(episode)
    if episode.patient_id is None or connection.scalar(select(exists().where(theirs, proposals.c.key == mark.key))):
        return None
    taken_back = (proposals.c.subject == mark.subject.value) & proposals.c.value.in_(mark.replaces)
    own = (proposals.c.user_id == caller.id) & proposals.c.settled_at.is_(None)
    connection.execute(delete(proposals).where(theirs, own, taken_back))
    said = {"said_on": str(min(mark.said_on, now().date())), "author": mark.author}
    origin = {"episode_id": episode.id, "user_id": caller.id, "source": source, "made_at": now(), "detail": said}
    saving = insert(proposals).values(**origin, **mark.model_dump(mode="json", include={"key", "subject", "value"}))
    proposal = connection.execute(saving.returning(proposals)).one()
    present = value_of(decision_of(episode), mark.subject)
    knew_of_it = present in (USUAL[mark.subject], *mark.replaces)
    if present == mark.value or (mark.value == USUAL[mark.subject] and not knew_of_it):
        proposing.settle(connection, proposals.c.id == proposal.id)
    elif _only_raises(connection, mark, present) or (knew_of_it and caller.may(Permission.REVIEW)):
        proposing.apply(connection, caller, proposal)
    return int(proposal.id)


def waiting(connection: Connection, episode: Row[Any], sent: Sequence[SentMark]) -> list[str]:
    """The subjects of those that wait for a clinician."""
    if not sent:
        return []
    unsettled = select(proposals).where(_of_the_patient(episode), proposals.c.settled_at.is_(None))
    rows = connection.execute(unsettled.where(proposals.c.key.in_([mark.key for mark in sent])))
    return [row.subject for row in rows if proposing.is_news(row, episode)]


def stated(connection: Connection, episode: Row[Any]) -> Iterator[StatedMark]:
    """What holds for this case, in the terms of marks made on it. Nothing names a mark on a linked record."""
    decision = decision_of(episode)
    if not (decision.presence.has_left or decision.own_recall):
        return
    for subject, rows in _own_marks(connection, episode).items():
        value = value_of(decision, subject)
        if subject is Subject.STATUS and decision.referral and decision.referral.outcome is Outcome.DIED:
            value = PatientStatus.DEAD.value
        if rows and rows[-1].value == value != USUAL[subject]:
            yield StatedMark(subject=subject, value=value, said_on=rows[-1].said_on, author=rows[-1].author)
        elif value != USUAL[subject] and (subject is Subject.STATUS or int(value) < _usual_months(connection)):
            yield StatedMark(subject=subject, value=value, said_on=now().date(), author=_NOBODY_HERE)


def adopt(connection: Connection, episode: Row[Any], theirs: Sequence[StatedMark], waits: Collection[str]) -> None:
    """On the laptop, which keeps its own mark while that waits. The caller triages the patient."""
    ours, centres = ({mark.subject: mark for mark in marks} for marks in (stated(connection, episode), theirs))
    for subject, rows in _own_marks(connection, episode).items():
        if subject in waits or episode.patient_id is None:
            continue
        if unagreed := [row.id for row in rows if not row.agreed]:
            connection.execute(update(patient_marks).where(patient_marks.c.id.in_(unagreed)).values(agreed=True))
        usual = StatedMark(subject=subject, value=USUAL[subject], said_on=now().date(), author=_NOBODY_HERE)
        mark = centres.get(subject, usual)
        has_it = rows and (rows[-1].value, rows[-1].said_on) == (mark.value, mark.said_on)  # though it lapsed here
        if ours.get(subject, usual).value != mark.value and not has_it:
            origin = {"user_id": connection.scalar(select(func.min(users.c.id))), "author_name": mark.author}
            add_mark(connection, episode.id, subject, mark.value, said_on=mark.said_on, agreed=True, **origin)


def _only_raises(connection: Connection, mark: SentMark, present: str) -> bool:
    if mark.subject is Subject.STATUS:
        return mark.value == PatientStatus.ACTIVE
    usual = _usual_months(connection)
    return (int(mark.value) or usual) <= min(int(present) or usual, usual)


def _usual_months(connection: Connection) -> int:
    return load_rules(connection).recall_months


def _own_marks(connection: Connection, episode: Row[Any]) -> dict[Subject, list[Row[Any]]]:
    """The statuses of the case's record, and the intervals that were set on the case, the oldest first."""
    own = SIGNED_MARKS.where(episodes.c.patient_id == episode.patient_id)
    rows = connection.execute(own).all() if episode.patient_id else []
    return {
        Subject.STATUS: [row for row in rows if row.subject == Subject.STATUS],
        Subject.RECALL: [row for row in rows if row.subject == Subject.RECALL and row.episode_id == episode.id],
    }


def _of_the_patient(episode: Row[Any]) -> ColumnElement[bool]:
    return proposals.c.episode_id.in_(select(episodes.c.id).where(episodes.c.patient_id == episode.patient_id))
