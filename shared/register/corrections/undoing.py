"""Taking a correction back, by putting its patients' rows back as they were.

That is right only while those rows are as the correction left them. So one that a reading, an outcome, a new photograph
or another correction has followed is refused: whose that is, only a person can say.
"""

import hashlib
import json
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy import Column, ColumnElement, Connection, Date, Table, delete, insert, select, update

from retinaq.shared.changes import note_changes
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import calls, papers, patient_marks, referrals, reviews
from retinaq.shared.database.columns import UtcDateTime, now
from retinaq.shared.database.corrections import corrections
from retinaq.shared.database.engine import upsert
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.messages import consents
from retinaq.shared.database.register import entries, episodes, patients
from retinaq.shared.refusal import Conflict
from retinaq.shared.register.corrections.mending import Lowered, Mending
from retinaq.shared.register.enrolment import Register
from retinaq.shared.triage.episode import DERIVED, with_copies_of

type Rows = dict[str, list[dict[str, Any]]]
"""By table, as JSON."""

_WHOLE = (patients, episodes, referrals, entries, proposals)  # a correction may add, change or remove their rows
_MOVED = {  # it only changes these columns
    jobs: ("episode_id", "identity", "eye", "captured_on"),
    reviews: ("episode_id",),
    calls: ("episode_id",),
    consents: ("episode_id",),
    papers: ("episode_id",),
    patient_marks: ("episode_id",),
}
_CLAIM = ("claimed_by", "claimed_until")


class Scope(BaseModel):
    """What a correction can touch: everyone under some IDs, and the episode or photograph that it began with."""

    identifiers: tuple[str, ...]
    episode: int | None = None
    job: int | None = None


def rows_in(register: Register, scope: Scope) -> Rows:
    people = (patients.c.site_id == register.site_id) & patients.c.identifier.in_(scope.identifiers)
    visits = [
        *register.connection.scalars(select(episodes.c.id).join(patients).where(people)),
        *register.connection.scalars(select(jobs.c.episode_id).where(jobs.c.id == (scope.job or 0))),
        scope.episode,
    ]
    ids = set(filter(None, visits))
    which: dict[Table, ColumnElement[bool]] = {patients: people, episodes: episodes.c.id.in_(ids)}
    which |= {table: table.c.episode_id.in_(ids) for table in (referrals, entries, proposals, *_MOVED)}
    if scope.job:
        which[jobs] |= jobs.c.id == scope.job
    found = {}
    for table, condition in which.items():
        names = ("id", *_MOVED[table]) if table in _MOVED else [c.name for c in table.c if c.name not in _CLAIM]
        rows = register.connection.execute(select(*table.c[tuple(names)]).where(condition).order_by(table.c.id))
        found[table.name] = to_jsonable_python([row._asdict() for row in rows])
    return found


def record(
    register: Register, operation: str, scope: Scope, before: Rows, episode_id: int | None, lowered: list[Lowered]
) -> int | None:
    """Keep what it takes to undo a correction that has just been made. Returns its id, if it changed anything."""
    digest = _digest(rows_in(register, scope))
    if digest == _digest(before):
        return None
    made = {
        "site_id": register.site_id,
        "operation": operation,
        "from_episode": scope.episode,
        "to_episode": episode_id,
        "lowered": [one.model_dump(mode="json", exclude={"patient"}) for one in lowered],
        "before": {"scope": scope.model_dump(), "rows": before},
        "after_digest": digest,
    }
    return register.connection.scalar(insert(corrections).returning(corrections.c.id), made)


def undo(register: Register, correction_id: int) -> tuple[int | None, list[Lowered]]:
    """Returns the episode that the correction began with, and the tiers that fall."""
    connection, this = register.connection, corrections.c.id == correction_id
    correction = connection.execute(select(corrections).where(this)).one()
    if correction.undone_at:
        raise Conflict("This correction has been undone already.")
    if correction.before is None:
        raise Conflict("This correction can no longer be undone, because a patient was erased after it.")
    before, present = correction.before["rows"], rows_in(register, Scope(**correction.before["scope"]))
    if _digest(present) != correction.after_digest:
        raise Conflict(
            "These patients' records have changed since this correction. Undo any later correction first, "
            "or put it right with a new one."
        )

    def added(table: Table) -> set[int]:
        return {row["id"] for row in present[table.name]} - {row["id"] for row in before[table.name]}

    for table in (referrals, entries):
        connection.execute(delete(table).where(table.c.id.in_(added(table))))
    _put_back(connection, before, present)
    connection.execute(update(corrections).where(this).values(undone_at=now(), before=None))
    mending = Mending(register)
    restored = [row["id"] for row in before[episodes.name]]
    note_changes(connection, episodes.c.id.in_(restored))  # no trigger sees one that comes back
    mending.touch([*restored, *with_copies_of(connection, restored)])
    mending.vacate(added(episodes), added(patients))
    return correction.from_episode or correction.to_episode, mending.finish()


def forget_all(connection: Connection) -> None:
    """Drop every copy of a patient's rows. Merges make it uncertain whose each one is, so an erasure takes them all."""
    connection.execute(update(corrections).where(corrections.c.before.is_not(None)).values(before=None))


def _put_back(connection: Connection, before: Rows, present: Rows) -> None:
    # Records under one ID may have changed places, and no two may have one place even for a moment.
    known = {row["id"] for row in before[patients.name]} & {row["id"] for row in present[patients.name]}
    connection.execute(update(patients).where(patients.c.id.in_(known)).values(variant=-patients.c.id))
    for table in _WHOLE:
        for row in before[table.name]:
            values = {name: _loaded(table.c[name], value) for name, value in row.items()}
            # An episode that is still there keeps its tier until it is triaged, which shows whether that fell.
            changes = {name: value for name, value in values.items() if table is not episodes or name not in DERIVED}
            connection.execute(
                upsert(connection, table).values(values).on_conflict_do_update(index_elements=["id"], set_=changes)
            )
    for table in _MOVED:
        for row in before[table.name]:
            values = {name: _loaded(table.c[name], row[name]) for name in _MOVED[table]}
            connection.execute(update(table).where(table.c.id == row["id"]).values(values))


def _loaded(column: Column[Any], value: Any) -> Any:
    if value is not None and isinstance(column.type, UtcDateTime):
        return datetime.fromisoformat(value)
    return date.fromisoformat(value) if value is not None and isinstance(column.type, Date) else value


def _digest(rows: Rows) -> str:
    """Of all but what may change without standing in an undo's way: a new result, a call, a slip."""
    passing = (*DERIVED, "waiting_since", "agreed")
    lasting = {name: own for name, own in rows.items() if name not in (calls.name, papers.name)}
    lasting[episodes.name] = [{k: v for k, v in row.items() if k not in passing} for row in rows[episodes.name]]
    return hashlib.sha256(json.dumps(lasting, sort_keys=True).encode()).hexdigest()
