"""Sending a camp laptop's batches on to the programme's server, which grades them afresh."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select

from retinaq.services.client.server import Server
from retinaq.services.client.transfer import Outgoing, Step, send
from retinaq.services.intake.schemas import NewBatch, PatientRow
from retinaq.services.intake.sources import Source, refused
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import entries, episodes, patients, sites
from retinaq.shared.errors import OperatorError, RefusedObject
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.shared.register.details import PARTICULARS, Details
from retinaq.shared.register.enrolment import day_of
from retinaq.shared.register.entries import find, summed_up
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject
from retinaq.shared.triage.tiers import REVIEWED_RANK

_BATCH = attrgetter("batch_id")
_FILES = (
    select(
        *jobs.c["batch_id", "path", "sha256", "size", "original_key", "reason", "eye", "captured_on", "created_at"],
        jobs.c.episode_id,
        *patients.c["identifier", "folder", *PARTICULARS],
    )
    .select_from(
        jobs.join(batches)
        .outerjoin(episodes, episodes.c.id == jobs.c.episode_id)
        .outerjoin(patients, patients.c.id == episodes.c.patient_id)
    )
    .where(batches.c.withdrawn_at.is_(None) | jobs.c.episode_id.is_not(None))
    .order_by((episodes.c.rank % REVIEWED_RANK).nulls_last(), jobs.c.batch_id, episodes.c.severity.desc())
    .order_by(episodes.c.id, jobs.c.id)
)
_UNPHOTOGRAPHED = (
    select(
        select(func.max(entries.c.batch_id))
        .where(entries.c.episode_id == episodes.c.id)
        .scalar_subquery()
        .label("batch_id"),
        episodes.c.id.label("episode_id"),
        episodes.c.started_on,
        *patients.c["identifier", "folder", *PARTICULARS],
    )
    .select_from(episodes.outerjoin(patients))
    .where(~exists().where(jobs.c.episode_id == episodes.c.id))
)


@dataclass(frozen=True)
class Consignment:
    """The laptop's batches, and their files with the most urgent patients first."""

    batches: dict[int, NewBatch]
    files: Sequence[Row[*tuple[Any, ...]]]
    unphotographed: Sequence[Row[*tuple[Any, ...]]]
    histories: dict[int, Details]  # by episode, with its notes

    def known_of(self, row: Row[*tuple[Any, ...]]) -> Details:
        person = {name: getattr(row, name) for name in ("folder", *PARTICULARS)}
        return Details(patient=row.identifier, **person).over(self.histories.get(row.episode_id, Details()))


def gather(backend: Backend, site: str | None, leave_out: str) -> Consignment:
    """`site` is for batches that name none. The batches of the site `leave_out` stay behind."""
    with backend.database.read() as connection:
        held = connection.execute(select(batches, sites.c.name.label("site")).join(sites)).all()
        files = connection.execute(_FILES).all()
        unphotographed = connection.execute(_UNPHOTOGRAPHED).all()
        histories = _histories(connection)
    chosen = {
        batch.id: NewBatch(name=batch.name, site=batch.site or site, key=batch.key)
        for batch in held
        if batch.site != leave_out
    }
    files = [file for file in files if file.batch_id in chosen]
    unphotographed = [row for row in unphotographed if row.batch_id in chosen]
    if site:
        _check_ids_are_distinct({batch.id for batch in held if not batch.site}, [*files, *unphotographed], site)
    return Consignment(chosen, files, unphotographed, histories)


def push(backend: Backend, server: Server, consignment: Consignment) -> Iterator[Step]:
    """What the server holds is not sent again, but takes the laptop's corrections. Its own outrank them."""
    opened = cache(lambda batch_id: server.progress(server.open_batch(consignment.batches[batch_id])[0]))
    for batch_id, own in groupby(sorted(consignment.unphotographed, key=_BATCH), key=_BATCH):
        known = (Details(captured_on=row.started_on).over(consignment.known_of(row)) for row in own)
        if not opened(batch_id).withdrawn:
            server.send_rows(opened(batch_id).id, [PatientRow(details=details, alone=True) for details in known])
    for batch_id, files in groupby(consignment.files, key=_BATCH):
        if not opened(batch_id).withdrawn:
            outgoing = [_outgoing(backend, file, consignment.known_of(file)) for file in files]
            yield from send(server, opened(batch_id).id, outgoing, resumed=True)
    pushed = {*map(_BATCH, consignment.files), *map(_BATCH, consignment.unphotographed)}
    if withdrawn := sorted(opened(batch_id).name for batch_id in pushed if opened(batch_id).withdrawn):
        raise OperatorError(
            f"All is sent but {', '.join(withdrawn)}, which the server has withdrawn. "
            "Withdraw it on this machine too, or upload its files as a new batch."
        )


def _histories(connection: Connection) -> dict[int, Details]:
    """From the entries, which tell a "no" from silence."""
    by_episode = defaultdict(list)
    for entry in find(connection):
        by_episode[entry.episode_id].append(entry.details)
    return {episode_id: summed_up(rows) for episode_id, rows in by_episode.items()}


def _check_ids_are_distinct(unnamed: set[int], files: Sequence[Row[*tuple[Any, ...]]], site: str) -> None:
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


def _outgoing(backend: Backend, file: Row[*tuple[Any, ...]], known: Details) -> Outgoing:
    unknown = [name for name, value in (("eye", file.eye), ("patient", file.identifier)) if not value]
    details = Details(eye=file.eye, captured_on=day_of(file), unknown=unknown).over(known)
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
