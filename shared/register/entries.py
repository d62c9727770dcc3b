"""The rows of camps' registers, which hold each episode's history and notes.

An entry stays with its patient when its photograph moves. The episode shows the worst that any of its entries says,
so an alarm falls only when the row that raised it is mended. Callers triage the episodes that they change.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, exists, insert, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import THESE_EPISODES, entries, episodes
from retinaq.shared.register.details import ACUITIES, ANSWERS, HISTORY, LONGEST_NOTE, Details, worst_history
from retinaq.shared.triage.evidence import History

KEPT = (*HISTORY, "notes")
"""What is said with a photograph, and kept here in place of its job."""

# These run for every row of a manifest, so they are built once.
_ALL = select(entries).order_by(entries.c.id)
_OF_EPISODES = _ALL.where(entries.c.episode_id.in_(THESE_EPISODES))
_WITHOUT_PHOTOGRAPH = _OF_EPISODES.where(
    entries.c.batch_id + 0 == bindparam("batch"),  # the sum keeps the planner on the episode's few
    ~exists().where(jobs.c.id == entries.c.job_id, jobs.c.episode_id == entries.c.episode_id),
)
_ROWS_OF = _ALL.where(
    entries.c.batch_id == bindparam("batch"), entries.c.identifier == bindparam("patient"), entries.c.job_id.is_(None)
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


def rows_of(connection: Connection, batch_id: int, patient: str) -> list[Entry]:
    """What a batch has said of an ID with no photograph."""
    return _entries(connection.execute(_ROWS_OF, {"batch": batch_id, "patient": patient}))


def without_photograph(connection: Connection, episode_ids: Collection[int], batch_id: int) -> list[Entry]:
    """A batch's rows in these episodes that had no photograph, or whose photograph has left."""
    return _entries(connection.execute(_WITHOUT_PHOTOGRAPH, {"episodes": list(episode_ids), "batch": batch_id}))


def _entries(rows: Iterable[Row[Any]]) -> list[Entry]:
    return [
        Entry(
            row.id, row.episode_id, row.batch_id, row.job_id, row.identifier, Details.model_validate_json(row.details)
        )
        for row in rows
    ]


class NewEntry(NamedTuple):
    episode_id: int
    batch_id: int
    job_id: int | None
    details: Details


def add(connection: Connection, episode_id: int, batch_id: int, job_id: int | None, details: Details) -> None:
    write(connection, [NewEntry(episode_id, batch_id, job_id, details)], [])


def amend(connection: Connection, entry: Entry, details: Details) -> None:
    """Take a row's new word. What it leaves unsaid stands."""
    write(connection, [], [(entry, details)])


def write(connection: Connection, new: Sequence[NewEntry], amendments: Sequence[tuple[Entry, Details]]) -> None:
    """`add` and `amend` many rows at once. An entry may be amended several times, and the last word counts."""
    amended: dict[int, Details] = {}
    for entry, details in amendments:
        amended[entry.id] = details.without("patient", "unknown").over(amended.get(entry.id, entry.details))
    changed = {entry.id: entry.episode_id for entry, _ in amendments if amended[entry.id] != entry.details}
    if changed:
        connection.execute(_AMEND, [{"entry": id_, "details": _stored(amended[id_])} for id_ in changed])
    if new:
        rows = [one._asdict() | {"identifier": one.details.patient, "details": _stored(one.details)} for one in new]
        connection.execute(_ADD, rows)
    _sum_up(connection, *changed.values(), *(one.episode_id for one in new))


def _stored(details: Details) -> str:
    return details.model_dump_json(exclude_defaults=True)


def remove(connection: Connection, entry: Entry) -> None:
    connection.execute(delete(entries).where(entries.c.id == entry.id))
    _sum_up(connection, entry.episode_id)


def move(connection: Connection, from_episode: int, to_episode: int, *which: ColumnElement[bool]) -> None:
    """All of an episode's entries, or some, are of another episode's visit."""
    moving = update(entries).where(entries.c.episode_id == from_episode, *which).values(episode_id=to_episode)
    if connection.execute(moving).rowcount:
        _sum_up(connection, from_episode, to_episode)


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


def _sum_up(connection: Connection, *episode_ids: int) -> None:
    if not episode_ids:
        return
    own: dict[int, list[Details]] = {episode_id: [] for episode_id in sorted(episode_ids)}
    for entry in _entries(connection.execute(_OF_EPISODES, {"episodes": list(own)})):
        own[entry.episode_id].append(entry.details)
    connection.execute(_SUM_UP, [{"episode": id_, **_as_columns(summed_up(rows))} for id_, rows in own.items()])


def _as_columns(worst: Details) -> dict[str, Any]:
    answers: dict[str, Any] = {answer: bool(getattr(worst, answer)) for answer in ANSWERS}
    return answers | {name: getattr(worst, name) for name in (*ACUITIES, "notes")}
