"""Jobs as corrections see them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.register.details import Details, Identity
from retinaq.shared.register.file_names import NamePattern

_pattern = lru_cache(16)(NamePattern)
_JOBS = (
    select(jobs, batches.c.pattern, episodes.c.patient_id, patients.c.identifier, results.c.referable)
    .join(batches, batches.c.id == jobs.c.batch_id)
    .outerjoin(episodes, episodes.c.id == jobs.c.episode_id)
    .outerjoin(patients, patients.c.id == episodes.c.patient_id)
    .outerjoin(results, results.c.id == jobs.c.result_id)
    .order_by(jobs.c.id)
)


def find_jobs(connection: Connection, *which: ColumnElement[bool]) -> Sequence[Row[Any]]:
    """With each one's `pattern`, `patient_id` and `identifier`, and whether its result is `referable`."""
    return connection.execute(_JOBS.where(*which)).all()


def details_of(job: Row[Any], identity: Identity | None = None) -> Details:
    """All that is known of a job's photograph. The row must have its batch's `pattern`."""
    return (identity or Identity.load(job.identity)).resolve(_pattern(job.pattern).read(job.path))
