"""What the store holds only for a while: a stage's input between two workers, and a file's pieces on their way in."""

from datetime import timedelta

from sqlalchemy import select

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Status
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import ARTEFACTS, PIECES

_PIECES_WAIT = timedelta(days=3)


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


def sweep_pieces(backend: Backend) -> None:
    """Delete those of uploads that were given up."""
    for piece in list(backend.store.list(PIECES)):
        if abs(now() - piece.modified) > _PIECES_WAIT:
            backend.store.delete(piece.key)


def _prefix(job_id: int, attempt: int) -> str:
    return f"{ARTEFACTS}{job_id}-{attempt}"
