"""A stage's input, kept in the store while the job travels between two workers."""

from sqlalchemy import select

from retinaq.shared.database.batches import jobs
from retinaq.shared.domain import Status
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import ARTEFACTS


def artefact_key(ticket: Ticket) -> str:
    return f"{_prefix(ticket.job_id, ticket.attempt)}-{ticket.stage}"


def sweep_artefacts(backend: Backend) -> None:
    """Delete those that a dead worker or a cancelled job left behind."""
    stored = [item.key for item in backend.store.list(ARTEFACTS)]  # first, so that none is newer than the rows
    with backend.database.read() as connection:
        running = connection.execute(select(jobs.c.id, jobs.c.attempt).where(jobs.c.status == Status.RUNNING))
        needed = {_prefix(job.id, job.attempt) for job in running}
    for key in stored:
        if key.rpartition("-")[0] not in needed:
            backend.store.delete(key)


def _prefix(job_id: int, attempt: int) -> str:
    return f"{ARTEFACTS}{job_id}-{attempt}"
