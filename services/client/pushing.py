"""Sending a camp laptop's batches on to the programme's server, which grades them afresh."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

from sqlalchemy import Row, select

from retinaq.services.client.server import Server
from retinaq.services.client.transfer import Outgoing, Step, send
from retinaq.services.intake.schemas import NewBatch
from retinaq.services.intake.sources import Source, refused
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.errors import OperatorError, RefusedObject
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.shared.register.details import HISTORY, PARTICULARS, Details
from retinaq.shared.register.enrolment import day_of
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject
from retinaq.shared.triage.tiers import REVIEWED_RANK

_FILES = (
    select(
        *jobs.c["batch_id", "path", "sha256", "size", "original_key", "reason", "eye", "captured_on", "created_at"],
        *episodes.c["rank", *HISTORY],
        *patients.c["identifier", *PARTICULARS],
    )
    .select_from(jobs.outerjoin(episodes).outerjoin(patients))
    .order_by((episodes.c.rank % REVIEWED_RANK).nulls_last(), jobs.c.batch_id, episodes.c.severity.desc())
    .order_by(episodes.c.id, jobs.c.id)
)


@dataclass(frozen=True)
class Consignment:
    """The laptop's batches, and their files with the most urgent patients first."""

    batches: dict[int, NewBatch]
    files: Sequence[Row[Any]]


def gather(backend: Backend, site: str | None, leave_out: str) -> Consignment:
    """`site` is for batches that name none. The batches of the site `leave_out` stay behind."""
    with backend.database.read() as connection:
        held = connection.execute(select(batches, sites.c.name.label("site")).join(sites)).all()
        files = connection.execute(_FILES).all()
    chosen = {
        batch.id: NewBatch(name=batch.name, site=batch.site or site, key=batch.key)
        for batch in held
        if batch.site != leave_out
    }
    files = [file for file in files if file.batch_id in chosen]
    if site:
        _check_ids_are_distinct({batch.id for batch in held if not batch.site}, files, site)
    return Consignment(chosen, files)


def push(backend: Backend, server: Server, consignment: Consignment) -> Iterator[Step]:
    """What the server holds is not sent again, but takes the laptop's corrections. Its own outrank them."""
    opened: dict[int, int] = {}
    for batch_id, files in groupby(consignment.files, key=lambda file: file.batch_id):
        if batch_id not in opened:
            opened[batch_id], _ = server.open_batch(consignment.batches[batch_id])
        yield from send(server, opened[batch_id], [_outgoing(backend, file) for file in files], resumed=True)


def _check_ids_are_distinct(unnamed: set[int], files: Sequence[Row[Any]], site: str) -> None:
    first_batch: dict[str, int] = {}
    for file in files:
        if (
            file.batch_id in unnamed
            and file.identifier
            and first_batch.setdefault(file.identifier, file.batch_id) != file.batch_id
        ):
            raise OperatorError(
                f"Two batches that name no site each have a patient {file.identifier}, who would become one person "
                f"under {site}. Push without --site, or first correct the IDs."
            )


def _outgoing(backend: Backend, file: Row[Any]) -> Outgoing:
    known = {name: value for name in (*PARTICULARS, *HISTORY) if (value := getattr(file, name)) is not None}
    unknown = [name for name, value in (("eye", file.eye), ("patient", file.identifier)) if not value]
    details = Details(patient=file.identifier, eye=file.eye, captured_on=day_of(file), unknown=unknown, **known)
    if not file.original_key:
        return Outgoing(refused(file.path, file.size, file.reason), details)
    return Outgoing(Source(file.path, file.size, partial(_original, backend, file.original_key)), details, file.sha256)


def _original(backend: Backend, key: str) -> bytes:
    try:
        return backend.store.get(key)
    except MissingObject:
        raise UnreadablePhotograph("the camp's laptop has lost the original") from None
    except RefusedObject:
        raise UnreadablePhotograph("the camp's store refuses to give the original") from None
