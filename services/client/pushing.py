"""Sending a camp laptop's batches on to the programme's server, which grades them afresh, and then their cases."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select

from retinaq.services.client.exchanging import Exchange, Report
from retinaq.services.client.server import Refused, Server
from retinaq.services.client.transfer import Outgoing, Step, send
from retinaq.services.intake.schemas import NewBatch, PatientRow
from retinaq.services.intake.sources import Source, refused
from retinaq.services.sync.camera_thresholds import follow_centre
from retinaq.services.sync.cameras import adopt_profile, cameras_of
from retinaq.services.sync.describing import describe
from retinaq.services.sync.schemas import SentCase
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import entries, episodes, patients, sites
from retinaq.shared.errors import OperatorError, RefusedObject
from retinaq.shared.outbox import leave_patients_to_centre
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.shared.register.details import PARTICULARS, Details
from retinaq.shared.register.enrolment import day_of
from retinaq.shared.register.entries import find, summed_up
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject
from retinaq.shared.triage.episode import PHOTOGRAPHS
from retinaq.shared.triage.tiers import REVIEWED_RANK

type _Row = Row[*tuple[Any, ...]]
_URGENCY = episodes.c.rank % REVIEWED_RANK
_BATCH = attrgetter("batch_id")
# The centre knows a copy only once it has the original, and an ID to be shared only once it has two people under it.
_GOES_LAST = (PHOTOGRAPHS.selected_columns.is_copy | (func.coalesce(patients.c.variant, 0) > 1)).label("goes_last")
_FILES = (
    select(
        *jobs.c["batch_id", "path", "sha256", "size", "original_key", "reason", "eye", "captured_on", "created_at"],
        jobs.c.episode_id,
        _GOES_LAST,
        _URGENCY.label("urgency"),
        *patients.c["identifier", "folder", *PARTICULARS],
    )
    .select_from(
        jobs.join(batches)
        .outerjoin(episodes, episodes.c.id == jobs.c.episode_id)
        .outerjoin(patients, patients.c.id == episodes.c.patient_id)
    )
    .where(batches.c.withdrawn_at.is_(None) | jobs.c.episode_id.is_not(None))
    .order_by(_GOES_LAST, _URGENCY.nulls_last(), jobs.c.batch_id, episodes.c.severity.desc())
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


class NotAllTaken(OperatorError):
    """The push ran to its end, and these are the faults of its report."""


@dataclass(frozen=True)
class Consignment:
    """The laptop's batches, and their files with the most urgent patients first."""

    batches: dict[int, NewBatch]
    files: Sequence[_Row]
    unphotographed: Sequence[_Row]
    histories: dict[int, Details]  # by episode, with its notes
    cases: dict[int, SentCase]  # by episode

    def only(self, episode_ids: Collection[int]) -> "Consignment":
        return replace(
            self,
            files=[file for file in self.files if file.episode_id in episode_ids],
            unphotographed=[row for row in self.unphotographed if row.episode_id in episode_ids],
            cases={id_: case for id_, case in self.cases.items() if id_ in episode_ids},
        )

    def known_of(self, row: _Row) -> Details:
        person = {name: getattr(row, name) for name in ("folder", *PARTICULARS)}
        return Details(patient=row.identifier, **person).over(self.histories.get(row.episode_id, Details()))


def gather(backend: Backend, site: str | None, leave_out: str) -> Consignment:
    """`site` is for batches that name none. The batches of the site `leave_out` stay behind."""
    with backend.database.read() as connection:
        held = connection.execute(select(batches, sites.c.name.label("site")).join(sites)).all()
        files = connection.execute(_FILES).all()
        unphotographed = connection.execute(_UNPHOTOGRAPHED).all()
        histories = _histories(connection)
        kept = (
            select(episodes)
            .join(sites)
            .where(sites.c.name.is_distinct_from(leave_out))
            .order_by(_URGENCY, episodes.c.id)
        )
        cases = {row.id: case for row in connection.execute(kept).all() if (case := describe(connection, row))}
    chosen = {
        batch.id: NewBatch(name=batch.name, site=batch.site or site, key=batch.key)
        for batch in held
        if batch.site != leave_out
    }
    files = [file for file in files if file.batch_id in chosen]
    unphotographed = [row for row in unphotographed if row.batch_id in chosen]
    if site:
        _check_ids_are_distinct({batch.id for batch in held if not batch.site}, [*files, *unphotographed], site)
    return Consignment(chosen, files, unphotographed, histories, cases)


def push(backend: Backend, server: Server, consignment: Consignment, report: Report | None = None) -> Iterator[Step]:
    """What the server holds is not sent again, but takes the laptop's corrections. Its own outrank them.

    Each case follows as soon as its files are there. A batch that is refused holds up no other, and is named last.
    """
    report = Report() if report is None else report
    opened = _open_batches(server, consignment, report)
    with backend.database.write() as connection:
        if opened:
            leave_patients_to_centre(connection)
    keys = {consignment.batches[batch_id].key for batch_id in opened}
    cases = {id_: case for id_, case in consignment.cases.items() if case.batch in keys}
    exchange = Exchange(backend, server, cases, report)
    exchange.leave_out_the_erased()

    def to_send(rows: Sequence[_Row]) -> list[_Row]:
        return [row for row in rows if row.batch_id in opened and row.episode_id not in report.erased]

    for batch_id, own in groupby(sorted(to_send(consignment.unphotographed), key=_BATCH), key=_BATCH):
        known = (Details(captured_on=row.started_on).over(consignment.known_of(row)) for row in own)
        server.send_rows(opened[batch_id], [PatientRow(details=details, alone=True) for details in known])
    files = to_send(consignment.files)
    exchange.expect((consignment.batches[file.batch_id].key, file.path, file.sha256) for file in files)
    for (*_, batch_id), run in groupby(files, key=attrgetter("goes_last", "urgency", "batch_id")):
        some = list(run)
        outgoing = [_outgoing(backend, file, consignment.known_of(file)) for file in some]
        yield from send(server, opened[batch_id], outgoing, resumed=True)
        report.files += len(some)
        exchange.arrived((consignment.batches[batch_id].key, file.path, file.sha256) for file in some)
    exchange.arrived([])
    with backend.database.read() as connection:
        cameras = cameras_of(connection, [*sorted(consignment.batches), *opened])
    for camera_id, camera in cameras.items():
        theirs = server.camera_profile(camera)
        report.profiles += adopt_profile(backend, camera_id, theirs)
        if news := follow_centre(backend, camera_id, theirs):
            report.cameras[camera_id] = news
    if report.faults:
        raise NotAllTaken("\n".join(report.faults))


def _open_batches(server: Server, consignment: Consignment, report: Report) -> dict[int, int]:
    """The server's id of each batch that it takes."""
    wanted = {*map(_BATCH, consignment.files), *map(_BATCH, consignment.unphotographed)}
    keys = {case.batch for case in consignment.cases.values()}
    opened = {}
    for batch_id, batch in consignment.batches.items():
        if batch_id not in wanted and batch.key not in keys:
            continue
        try:
            theirs = server.progress(server.open_batch(batch)[0])
        except Refused as refusal:
            if refusal.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND) or not server.is_retinaq():
                raise
            site = f"the site {batch.site}" if batch.site else "no site"
            report.faults.append(
                f"The batch {batch.name} was not sent. It is under {site}, and {refusal} "
                f"Put its site right on its page on this machine (/batches/{batch_id})"
                f"{'' if batch.site else ' or with --site'}, or ask for a token for that site. Then push again."
            )
            continue
        if theirs.withdrawn:
            report.faults.append(
                f"All is sent but {theirs.name}, which the server has withdrawn. "
                "Withdraw it on this machine too, or upload its files as a new batch."
            )
        else:
            opened[batch_id] = theirs.id
    return opened


def _histories(connection: Connection) -> dict[int, Details]:
    """From the entries, which tell a "no" from silence."""
    by_episode = defaultdict(list)
    for entry in find(connection):
        by_episode[entry.episode_id].append(entry.details)
    return {episode_id: summed_up(rows) for episode_id, rows in by_episode.items()}


def _check_ids_are_distinct(unnamed: set[int], files: Sequence[_Row], site: str) -> None:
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


def _outgoing(backend: Backend, file: _Row, known: Details) -> Outgoing:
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
