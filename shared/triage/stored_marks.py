"""Reading and adding a patient's marks. Callers triage the patient's episodes afterwards."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, insert, select, union

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import patient_marks
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.triage.marks import Mark, OwnRecall, Presence, Sighting, Subject, presence_of, recall_of

_known, _linked, _visit = patients.alias(), patients.alias(), episodes.alias()
_THIS = _known.c.id == bindparam("patient")
_RECORDS = union(
    select(_known.c.id).where(_THIS), select(_linked.c.id).join(_known, _known.c.link == _linked.c.link).where(_THIS)
)
_VISITS = select(_visit.c.id).where(_visit.c.patient_id.in_(_RECORDS))

MARKS = select(patient_marks, *episodes.c["patient_id", "started_on"]).join(episodes).order_by(patient_marks.c.id)
_THEIR_MARKS = MARKS.where(patient_marks.c.episode_id.in_(_VISITS))
_THEIR_PHOTOGRAPHS = (
    select(episodes.c.patient_id, *jobs.c["captured_on", "created_at"])
    .join_from(jobs, episodes)
    .where(jobs.c.episode_id.in_(_VISITS), jobs.c.original_key.is_not(None))
)


def load_marks(connection: Connection, episode: Row[Any]) -> tuple[Presence, OwnRecall | None]:
    """What the marks of all the patient's records mean for this episode."""
    whose = {"patient": episode.patient_id}
    marks = [
        Mark(r.id, r.patient_id, r.episode_id, r.started_on, Subject(r.subject), r.value, r.said_on, r.created_at)
        for r in connection.execute(_THEIR_MARKS, whose)
    ]
    sightings = [
        Sighting(job.patient_id, job.captured_on or job.created_at.date(), job.created_at)
        for job in connection.execute(_THEIR_PHOTOGRAPHS, whose)
    ]
    return presence_of(episode.patient_id, marks, sightings), recall_of(episode.id, episode.started_on, marks)


def has_marks() -> ColumnElement[bool]:
    """Holds for the rows of `patients` that have a mark, themselves or on a linked record."""
    marked = select(patient_marks.c.id).join(_visit, _visit.c.id == patient_marks.c.episode_id)
    linked = marked.join(_linked, _linked.c.id == _visit.c.patient_id).where(_linked.c.link == patients.c.link)
    return marked.where(_visit.c.patient_id == patients.c.id).exists() | linked.exists()


def add_mark(connection: Connection, episode_id: int, subject: Subject, value: str, **origin: object) -> None:
    """`origin` has the `user_id` and, for a mark that was made elsewhere, whatever else is not of here and now."""
    row = {"episode_id": episode_id, "subject": subject.value, "value": value, "said_on": now().date()}
    connection.execute(insert(patient_marks), row | origin)
