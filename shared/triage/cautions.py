"""Keeping a patient for a reader, because of what is known of a photograph beside its result."""

from sqlalchemy import Connection, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.domain import Caution


def add_caution(connection: Connection, job_id: int, caution: Caution) -> int | None:
    """A graver one stays. Returns the episode that the caller must triage, if anything changed."""
    milder = list(Caution)[list(Caution).index(caution) + 1 :]
    adding = update(jobs).where(jobs.c.id == job_id, jobs.c.caution.is_(None) | jobs.c.caution.in_(milder))
    return connection.scalar(adding.values(caution=caution).returning(jobs.c.episode_id))
