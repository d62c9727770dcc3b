"""The order of changes to cases, for whoever follows them with a cursor.

Triggers note a change in the transaction that makes it. A row's id cannot be the cursor: on PostgreSQL a transaction
with a low id may commit after a reader has passed it. So committed rows are given positions afterwards, by one
transaction at a time, and a position is never visible before all the lower ones are.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, exists, insert, literal, select, update

from retinaq.shared.database.engine import Database, upsert
from retinaq.shared.database.hospital import ChangeKind, case_changes, change_feed, new_feed_key
from retinaq.shared.database.register import episodes

_ROWS_A_STEP = 1000
_POSITIONS_A_PAGE = 20_000  # the most that one page looks through for the changes of a quiet site
_UNPLACED = case_changes.c.position.is_(None)
_IS_PLAIN = case_changes.c.kind == ChangeKind.CHANGED
_IS_REMOVAL = case_changes.c.kind == ChangeKind.REMOVED


def note_change(connection: Connection, episode_id: int) -> None:
    """For a change that no trigger sees: one that is neither to the decision, the patient's record nor a referral."""
    note_changes(connection, episodes.c.id == episode_id)


def note_changes(connection: Connection, *which: ColumnElement[bool]) -> None:
    """The same for every episode that matches."""
    noted = select(literal(ChangeKind.CHANGED.value), episodes.c.site_id, episodes.c.id).where(*which)
    connection.execute(insert(case_changes).from_select(["kind", "site_id", "episode_id"], noted))


def note_merge(connection: Connection, episode_id: int, merged_into: int) -> None:
    """Say why an episode has just been deleted. A trigger knows only that it was."""
    explaining = update(case_changes).where(case_changes.c.episode_id == episode_id, _IS_REMOVAL)
    connection.execute(explaining.values(kind=ChangeKind.MERGED, merged_into=merged_into))


def note_erasure(connection: Connection, patient_id: int, episode_ids: Sequence[int]) -> None:
    """The same for a patient's record and its episodes."""
    record = case_changes.c.episode_id.is_(None) & (case_changes.c.patient_id == patient_id)
    for theirs in (case_changes.c.episode_id.in_(episode_ids), record):
        connection.execute(update(case_changes).where(theirs, _IS_REMOVAL).values(kind=ChangeKind.ERASED))


def place_changes(database: Database) -> None:
    """Give positions to the oldest changes that have none. Of a case's plain changes, one is kept."""
    with database.read() as connection:
        if feed_state(connection) and not has_unplaced(connection):
            return
    with database.write() as connection:
        connection.execute(upsert(connection, change_feed).values(id=1).on_conflict_do_nothing())
        last = connection.execute(select(change_feed.c.last_position).with_for_update()).scalar_one()
        oldest = select(case_changes).where(_UNPLACED).order_by(case_changes.c.id).limit(_ROWS_A_STEP)
        rows = connection.execute(oldest).all()
        plain = {(row.episode_id, row.site_id): row for row in rows if row.kind is ChangeKind.CHANGED}
        kept = [
            row.id for row in rows if row.kind is not ChangeKind.CHANGED or row is plain[row.episode_id, row.site_id]
        ]
        if plain:
            same = (case_changes.c.episode_id == bindparam("case")) & (case_changes.c.site_id == bindparam("site"))
            repeats = delete(case_changes).where(same, _IS_PLAIN, case_changes.c.id != bindparam("kept"))
            connection.execute(
                repeats, [{"case": r.episode_id, "site": r.site_id, "kept": r.id} for r in plain.values()]
            )
        if kept:
            placing = update(case_changes).where(case_changes.c.id == bindparam("row"))
            connection.execute(placing, [{"row": row, "position": last + n} for n, row in enumerate(kept, start=1)])
            connection.execute(update(change_feed).values(last_position=last + len(kept)))


def feed_state(connection: Connection) -> Row[Any] | None:
    """The feed's `key` and `last_position`, once `place_changes` has run."""
    return connection.execute(select(change_feed)).first()


def has_unplaced(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_UNPLACED))))


def changes_after(
    connection: Connection, position: int, limit: int, *which: ColumnElement[bool]
) -> tuple[Sequence[Row[Any]], int]:
    """The next changes that match, and the position from which to go on. It needs a transaction with one snapshot."""
    state = feed_state(connection)
    end = min(position + _POSITIONS_A_PAGE, state.last_position if state else 0)
    following = select(case_changes).where(case_changes.c.position.between(position + 1, end), *which)
    rows = connection.execute(following.order_by(case_changes.c.position).limit(limit)).all()
    return rows, rows[-1].position if len(rows) == limit else end


def forget_cursors(connection: Connection) -> None:
    """For a restored database, which gives out again the positions that the original gave after its backup."""
    connection.execute(update(change_feed).values(key=new_feed_key()))
