"""Putting jobs into the backlog and taking them out. Call `Broker.wake` once the transaction has committed."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, update

from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database, upsert
from retinaq.shared.domain import OUTCOMES, Laterality, Stage, Status
from retinaq.shared.outbox import note_arrivals
from retinaq.shared.triage.episode import link_new_patients, retriage_in_turn

EXPRESS_LANE = 0
CANCELLED = "cancelled before it was graded"
_BURST = 4  # this many single uploads, in as many seconds, are a bulk upload sent file by file


@dataclass(frozen=True)
class NewJob:
    """One file. It has either a stored original or the reason why it is rejected on arrival."""

    path: str
    sha256: str
    size: int
    original_key: str | None = None
    rejection: str = ""
    episode_id: int | None = None
    eye: Laterality | None = None
    camera: str | None = None
    captured_on: date | None = None
    columns: dict[str, object] = field(default_factory=dict)  # any further columns; the same names for every file

    def __post_init__(self) -> None:
        if not (self.original_key or self.rejection):
            raise ValueError("a job needs an original or a reason for its rejection")


def find_jobs(connection: Connection, batch_id: int, paths: Iterable[str]) -> dict[tuple[str, str], Row[Any]]:
    """The batch's jobs under these paths, by path and SHA-256."""
    rows = connection.execute(select(jobs).where(jobs.c.batch_id == batch_id, jobs.c.path.in_(set(paths))))
    return {(row.path, row.sha256): row for row in rows}


def add_jobs(
    connection: Connection, batch_id: int, files: Sequence[NewJob], *, alone: bool | None = None
) -> list[Row[Any]]:
    """The job of each file, in order: a new one, or the one that it already has. Their episodes are triaged.

    A photograph that comes `alone`, as by default a list of one does, goes ahead of bulk work: someone is waiting.
    """
    if not files:
        return []
    alone = len(files) == 1 if alone is None else alone
    site_id = connection.scalar(select(batches.c.site_id).where(batches.c.id == batch_id))
    lane = EXPRESS_LANE if alone and not _is_burst(connection, batch_id) else site_id
    rows = [
        {
            "batch_id": batch_id,
            "lane": lane,
            "came_alone": alone,
            "status": Status.REJECTED if file.rejection else Status.QUEUED,
            "reason": file.rejection,
            "finished_at": now() if file.rejection else None,
            **{name: value for name, value in vars(file).items() if name in jobs.c},
            **file.columns,
        }
        for file in files
    ]
    added = connection.scalars(upsert(connection, jobs).on_conflict_do_nothing().returning(jobs.c.episode_id), rows)
    if episode_ids := added.all():
        retriage_all(connection, episode_ids)
        link_new_patients(connection, episode_ids)
        note_arrivals(connection, [batch_id])
    known = find_jobs(connection, batch_id, (file.path for file in files))
    return [known[file.path, file.sha256] for file in files]


def cancel_batch(database: Database, batch_id: int) -> int:
    """End the batch's unfinished jobs as `failed`, so that they stay in view and can be retried. Returns how many."""
    cancel = partial(end_jobs, status=Status.FAILED, reason=CANCELLED)
    return _in_steps(database, batch_id, [Status.QUEUED, Status.RUNNING], cancel)


def retry_failed(database: Database, batch_id: int) -> int:
    return _in_steps(database, batch_id, [Status.FAILED], requeue)


def regrade_batch(database: Database, batch_id: int) -> int:
    """Grade the batch again with the model now served. Each old result stands until its new one is in."""

    def afresh(connection: Connection, which: ColumnElement[bool]) -> int:
        """A person asked for this grade, so it is not held up by one from before a camera's profile."""
        connection.execute(update(jobs).where(which).values(tier_before_profile=None))
        return requeue(connection, which)

    return _in_steps(database, batch_id, OUTCOMES, afresh)


def _in_steps(
    database: Database,
    batch_id: int,
    statuses: Collection[Status],
    change: Callable[[Connection, ColumnElement[bool]], int],
) -> int:
    """Change the batch's jobs that have one of these statuses, and still have it when their turn comes."""
    with database.read() as connection:
        own = select(jobs.c.id).where(jobs.c.batch_id == batch_id, jobs.c.status.in_(statuses))
        job_ids = connection.scalars(own.order_by(jobs.c.id)).all()
    # Said by exclusion, or SQLite would search the index of statuses, and so the whole backlog, at every step.
    still = jobs.c.status.not_in(set(Status) - set(statuses))
    return sum(database.in_steps(job_ids, lambda connection, some: change(connection, jobs.c.id.in_(some) & still)))


def requeue(connection: Connection, which: ColumnElement[bool]) -> int:
    """Put finished jobs back in their site's lane, with fresh attempts. Returns how many."""
    site_id = select(batches.c.site_id).where(batches.c.id == jobs.c.batch_id).scalar_subquery()
    withdrawn = jobs.c.batch_id.in_(select(batches.c.id).where(batches.c.withdrawn_at.is_not(None)))
    rows = connection.execute(
        update(jobs)
        .where(which, jobs.c.status.not_in([Status.QUEUED, Status.RUNNING]), jobs.c.original_key.is_not(None))
        .where(jobs.c.episode_id.is_not(None) | ~withdrawn)
        .values(status=Status.QUEUED, stage=Stage.ENHANCEMENT, reason="", finished_at=None, faults=0, lane=site_id)
        .returning(*jobs.c["episode_id", "result_id", "batch_id"])
    ).all()
    retriage_all(connection, (row.episode_id for row in rows if row.result_id is None))
    note_arrivals(connection, (row.batch_id for row in rows))
    return len(rows)


def end_jobs(connection: Connection, which: ColumnElement[bool], status: Status, reason: str) -> int:
    """Give jobs an outcome that has no result. Returns how many."""
    ending = update(jobs).where(which).values(status=status, reason=reason, finished_at=now(), lease_until=None)
    episode_ids = connection.scalars(ending.returning(jobs.c.episode_id)).all()
    retriage_all(connection, episode_ids)
    return len(episode_ids)


def retriage_all(connection: Connection, episode_ids: Iterable[int | None]) -> None:
    """Triage each episode once, in the order of their ids, so that two transactions cannot lock each other out."""
    retriage_in_turn(connection, sorted(set(filter(None, episode_ids))))


def _is_burst(connection: Connection, batch_id: int) -> bool:
    latest = select(jobs.c.came_alone, jobs.c.created_at).where(jobs.c.batch_id == batch_id)
    rows = connection.execute(latest.order_by(jobs.c.id.desc()).limit(_BURST))
    since = now() - timedelta(seconds=_BURST)
    return sum(row.came_alone and row.created_at > since for row in rows) == _BURST
