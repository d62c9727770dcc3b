"""Taking a batch's patients off the lists, but for those whom that could harm. Nothing is deleted from the store."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, exists, or_, select, update

from retinaq.shared.database import register as tables
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import findings
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.domain import Status
from retinaq.shared.jobs.backlog import end_jobs
from retinaq.shared.register import entries
from retinaq.shared.register.corrections.mending import OF_THE_VISIT, Mending
from retinaq.shared.register.corrections.photographs import find_jobs
from retinaq.shared.triage.episode import with_copies_of

WITHDRAWN = "its batch was withdrawn before it was graded"
_ENTRIES = tables.entries.c


def withdraw_episodes(mending: Mending, batch_id: int, episode_ids: Sequence[int]) -> int:
    """Take the batch's photographs and rows out of these episodes. Returns how many episodes had to keep theirs.

    The patients' records stay, and each photograph notes whose it was, so that an erasure still finds it.
    """
    connection, kept = mending.connection, 0
    for episode in connection.execute(select(episodes).where(episodes.c.id.in_(episode_ids))).all():
        its_own = (jobs.c.episode_id == episode.id) & (jobs.c.batch_id == batch_id)
        rows = entries.find(connection, _ENTRIES.episode_id == episode.id, _ENTRIES.batch_id == batch_id)
        if _was_acted_on(connection, episode.id) or _has_sole_alarm(
            connection, batch_id, find_jobs(connection, its_own), rows
        ):
            kept += 1
            continue
        mending.touch(with_copies_of(connection, [episode.id]))
        unfinished = jobs.c.status.in_([Status.QUEUED, Status.RUNNING])
        end_jobs(connection, its_own & unfinished, Status.FAILED, WITHDRAWN)
        connection.execute(update(jobs).where(its_own).values(episode_id=None, withdrawn_from=episode.patient_id))
        for row in rows:
            entries.remove(connection, row)
        mending.vacate([episode.id], [])
    return kept


def _was_acted_on(connection: Connection, episode_id: int) -> bool:
    acts = [exists().where(table.c.episode_id == episode_id) for table in OF_THE_VISIT]
    acts.append(exists().where(findings.c.job_id == jobs.c.id, jobs.c.episode_id == episode_id))
    return bool(connection.scalar(select(or_(*acts))))


def _has_sole_alarm(
    connection: Connection, batch_id: int, photographs: Sequence[Row[Any]], rows: Sequence[entries.Entry]
) -> bool:
    """Whether a finding or a concern would be lost, because no other batch has it with the same photographs."""
    elsewhere = (
        select(*jobs.c["sha256", "episode_id"], results.c.referable)
        .select_from(jobs.join(batches).outerjoin(results, results.c.id == jobs.c.result_id))
        .where(jobs.c.sha256.in_([job.sha256 for job in photographs]), jobs.c.episode_id.is_not(None))
        .where(batches.c.id != batch_id, batches.c.withdrawn_at.is_(None))
    )
    copies = connection.execute(elsewhere).all()
    if {job.sha256 for job in photographs if job.referable} - {copy.sha256 for copy in copies if copy.referable}:
        return True
    theirs = _ENTRIES.episode_id.in_({copy.episode_id for copy in copies})
    other_rows = entries.find(connection, theirs, _ENTRIES.batch_id.is_distinct_from(batch_id))
    return not _concerns(rows) <= _concerns(other_rows)


def _concerns(rows: Sequence[entries.Entry]) -> set[str]:
    return {concern for row in rows for concern in entries.concerns(row.details)}
