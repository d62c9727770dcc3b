"""The rows of camps' registers, which hold each episode's history and notes.

An entry stays with its patient when its photograph moves. The episode shows the worst that any of its entries says,
so an alarm falls only when the row that raised it is mended. Callers triage the episodes that they change.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, exists, insert, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import entries, episodes
from retinaq.shared.register.details import ACUITIES, ANSWERS, HISTORY, LONGEST_NOTE, Details, worst_history
from retinaq.shared.triage.evidence import History

KEPT = (*HISTORY, "notes")
"""What is said with a photograph, and kept here in place of its job."""

# These run for every row of a manifest, so they are built once.
_ALL = select(entries).order_by(entries.c.id)
_OF_EPISODE = _ALL.where(entries.c.episode_id == bindparam("episode"))
_WITHOUT_PHOTOGRAPH = _OF_EPISODE.where(
    entries.c.batch_id + 0 == bindparam("batch"),  # the sum keeps the planner on the episode's few
    ~exists().where(jobs.c.id == entries.c.job_id, jobs.c.episode_id == entries.c.episode_id),
)
_ADD = insert(entries)
_AMEND = update(entries).where(entries.c.id == bindparam("entry"))
_SUM_UP = update(episodes).where(episodes.c.id == bindparam("episode"))


@dataclass(frozen=True)
class Entry:
    id: int
    episode_id: int
    batch_id: int | None
    job_id: int | None
    identifier: str | None
    details: Details


def find(connection: Connection, *which: ColumnElement[bool]) -> list[Entry]:
    return _entries(connection.execute(_ALL.where(*which)))


def without_photograph(connection: Connection, episode_id: int, batch_id: int) -> list[Entry]:
    """A batch's rows in this episode that had no photograph, or whose photograph has left."""
    return _entries(connection.execute(_WITHOUT_PHOTOGRAPH, {"episode": episode_id, "batch": batch_id}))


def _entries(rows: Iterable[Row[Any]]) -> list[Entry]:
    return [
        Entry(
            row.id, row.episode_id, row.batch_id, row.job_id, row.identifier, Details.model_validate_json(row.details)
        )
        for row in rows
    ]


def add(connection: Connection, episode_id: int, batch_id: int, job_id: int | None, details: Details) -> None:
    row = {"episode_id": episode_id, "batch_id": batch_id, "job_id": job_id, "identifier": details.patient}
    connection.execute(_ADD, row | {"details": details.model_dump_json(exclude_defaults=True)})
    _sum_up(connection, episode_id)


def amend(connection: Connection, entry: Entry, details: Details) -> None:
    """Take a row's new word. What it leaves unsaid stands."""
    amended = details.without("patient", "unknown").over(entry.details)
    if amended != entry.details:
        text = amended.model_dump_json(exclude_defaults=True)
        connection.execute(_AMEND, {"entry": entry.id, "details": text})
        _sum_up(connection, entry.episode_id)


def remove(connection: Connection, entry: Entry) -> None:
    connection.execute(delete(entries).where(entries.c.id == entry.id))
    _sum_up(connection, entry.episode_id)


def move(connection: Connection, from_episode: int, to_episode: int, *which: ColumnElement[bool]) -> None:
    """All of an episode's entries, or some, are of another episode's visit."""
    moving = update(entries).where(entries.c.episode_id == from_episode, *which).values(episode_id=to_episode)
    if connection.execute(moving).rowcount:
        for changed in sorted({from_episode, to_episode}):
            _sum_up(connection, changed)


def holds_patient(connection: Connection, episode_id: int) -> bool:
    """Whether the episode must stay without its photographs: its history raises a concern, or it came with none."""
    own = find(connection, entries.c.episode_id == episode_id)
    return any(entry.job_id is None or concerns(entry.details) for entry in own)


def release(connection: Connection, episode_id: int) -> bool:
    """Let go of an episode that has no photographs left, unless it must stay. Returns whether it can be dropped."""
    if holds_patient(connection, episode_id):
        return False
    connection.execute(delete(entries).where(entries.c.episode_id == episode_id))
    _sum_up(connection, episode_id)
    return True


def concerns(details: Details) -> set[str]:
    """What in these details raises a tier, in words."""
    return set(map(str, History(**details.said(*HISTORY)).concerns))


def summed_up(rows: Iterable[Details]) -> Details:
    """The worst history of these rows, and each note that any of them has."""
    given = list(rows)
    notes: dict[str, dict[str, None]] = defaultdict(dict)
    for row in given:
        for heading, text in row.notes.items():
            notes[heading][text] = None
    joined = {heading: "; ".join(texts)[:LONGEST_NOTE] for heading, texts in notes.items()}
    return Details(**worst_history(given), notes=joined)


def _sum_up(connection: Connection, episode_id: int) -> None:
    worst = summed_up(entry.details for entry in _entries(connection.execute(_OF_EPISODE, {"episode": episode_id})))
    values: dict[str, Any] = {answer: bool(getattr(worst, answer)) for answer in ANSWERS}
    values |= {name: getattr(worst, name) for name in (*ACUITIES, "notes")}
    connection.execute(_SUM_UP, {"episode": episode_id, **values})
