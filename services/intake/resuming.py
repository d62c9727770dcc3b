"""Finding the batch that already holds some photographs, so that nobody is entered twice."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, select

from retinaq.services.intake.schemas import Fingerprint
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import sites
from retinaq.shared.domain import Status

_MOST_CANDIDATES = 20


def batch_holding(connection: Connection, files: Sequence[Fingerprint], *which: ColumnElement[bool]) -> int | None:
    """The newest batch that holds the same photographs under the same paths.

    A name alone will not do: a memory card comes back under it with another camp's patients, numbered from 001.
    """
    sample = {file.file: file.sha256 for file in files}
    has_one = batches.c.id.in_(select(jobs.c.batch_id).where(jobs.c.sha256.in_(sample.values())))
    candidates = select(batches.c.id).join(sites).where(has_one, batches.c.withdrawn_at.is_(None), *which)
    newest = connection.scalars(candidates.order_by(batches.c.id.desc()).limit(_MOST_CANDIDATES)).all()
    return next((batch_id for batch_id in newest if _holds(connection, batch_id, sample)), None)


def _holds(connection: Connection, batch_id: int, sample: dict[str, str]) -> bool:
    own = select(*jobs.c["path", "sha256", "status"]).where(jobs.c.batch_id == batch_id)
    held = connection.execute(own.where(jobs.c.path.in_(sample))).all()
    same = {job.path for job in held if sample[job.path] == job.sha256}
    photographs = {job.path for job in held if job.status is not Status.REJECTED}
    # One photograph in common may be the camera's own sample, unless it is all that there is to compare.
    enough = min(2, len(sample), len(connection.execute(own.where(jobs.c.status != Status.REJECTED).limit(2)).all()))
    agreeing = len(same & photographs)
    return bool(same) and agreeing >= enough and len(photographs - same) < max(agreeing, 1)
