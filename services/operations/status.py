"""How much work waits. The cost grows with the backlog, never with what is stored."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Stage, Status


@dataclass(frozen=True)
class Backlog:
    queued: int
    running: dict[Stage, int]
    failed: int
    oldest_seconds: float  # of the unfinished jobs that have no result from an earlier grading


def backlog(connection: Connection) -> Backlog:
    def count(status: Status) -> int:
        return connection.execute(select(func.count()).where(jobs.c.status == status)).scalar_one()

    by_stage = select(jobs.c.stage, func.count()).where(jobs.c.status == Status.RUNNING).group_by(jobs.c.stage)
    running = dict.fromkeys(Stage, 0) | dict(connection.execute(by_stage).all())
    unfinished = jobs.c.status.in_([Status.QUEUED, Status.RUNNING])
    oldest = connection.scalar(select(func.min(jobs.c.created_at)).where(unfinished, jobs.c.result_id.is_(None)))
    age = (now() - oldest).total_seconds() if oldest else 0
    return Backlog(count(Status.QUEUED), running, count(Status.FAILED), age)
