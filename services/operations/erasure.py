"""Erasing one patient: every row that leads to them, and every object of those rows."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, delete, func, insert, or_, select

from retinaq.shared.cameras.merging import uncount
from retinaq.shared.changes import note_erasure
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.database.schema import all_tables
from retinaq.shared.register.corrections.forgetting import forget_patient
from retinaq.shared.register.erased import Marks
from retinaq.shared.register.links import holders, link_holders
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import Store, pictures_key, pieces_prefix
from retinaq.shared.triage.episode import retriage_patients

ERASURE = "patient.erase"


def find_patients(connection: Connection, identifier: str, site: str | None) -> Sequence[Row[Any]]:
    """The records with this ID, each with its `site` and its number of `photographs`."""
    photographs = select(func.count()).select_from(jobs.join(episodes)).where(episodes.c.patient_id == patients.c.id)
    withdrawn = select(func.count()).where(jobs.c.withdrawn_from == patients.c.id, jobs.c.episode_id.is_(None))
    both = photographs.scalar_subquery() + withdrawn.scalar_subquery()
    found = select(patients, sites.c.name.label("site"), both.label("photographs"))
    found = found.join(sites).where(patients.c.identifier == identifier).order_by(patients.c.id)
    return connection.execute(found.where(sites.c.name == site) if site else found).all()


def erase_patient(backend: Backend, patient_id: int, *, bar_id: bool = True) -> int:
    """Returns the number of photographs erased. If it is cut short, the rows remain, and it can be run again.

    Their files cannot be sent to the same batch again. With `bar_id`, nor can a push bring their earlier screenings.
    """
    theirs = _rows_of(patient_id)
    with backend.database.read() as connection:
        earlier = connection.execute(select(jobs).where(theirs[jobs])).all()
    for job in earlier:  # outside the transaction, which would hold up every other writer while the store works
        _delete_objects(backend.store, job)
    with backend.database.write() as connection:
        photographs = connection.execute(select(jobs).where(theirs[jobs]).with_for_update()).all()
        for job in set(photographs) - set(earlier):
            _delete_objects(backend.store, job)
        erase_rows(connection, patient_id, bar_id=bar_id)
    backend.database.forget_old_pages()
    backend.store.empty_trash()
    return len(photographs)


def erase_rows(connection: Connection, patient_id: int, *, bar_id: bool = True) -> None:
    theirs, marks = _rows_of(patient_id), Marks(connection)
    files = connection.execute(select(jobs).where(theirs[jobs])).all()
    for job in files:
        marks.add_file(job)
    records = connection.execute(select(patients).where(theirs[patients])).all()
    for record in records:
        if bar_id:
            marks.add_patient(record)
        forget_patient(connection, record)
    cases = connection.scalars(select(episodes.c.id).where(theirs[episodes])).all()
    for table, rows in reversed(theirs.items()):
        connection.execute(delete(table).where(rows))
    note_erasure(connection, patient_id, cases)
    uncount(connection, (job.camera_id for job in files))
    for record in records:  # their records at other sites stay, and no longer go by this one
        if record.programme_id:
            link_holders(connection, [record.programme_id])
            retriage_patients(connection, [other.id for other in holders(connection, record.programme_id)], [])
    erased = {"patient_id": patient_id, "jobs": sorted(job.id for job in files)}  # for backups
    connection.execute(insert(audit_log).values(action=ERASURE, detail=erased))


def _delete_objects(store: Store, job: Row[Any]) -> None:
    keys = [piece.key for piece in store.list(pieces_prefix(job.sha256))]
    if job.original_key:
        keys += [job.original_key, *(pictures_key(job.original_key, attempt + 1) for attempt in range(job.attempt))]
    for key in keys:
        store.delete(key)


def _rows_of(patient_id: int) -> dict[Table, ColumnElement[bool]]:
    """Follows the foreign keys, parents first, so that a table added later is erased without a change here."""
    theirs: dict[Table, ColumnElement[bool]] = {patients: patients.c.id == patient_id}
    for table in all_tables().sorted_tables:
        links = [key for key in table.foreign_keys if key.column.table in theirs]
        if links:
            theirs[table] = or_(*(key.parent.in_(select(key.column).where(theirs[key.column.table])) for key in links))
        if table is jobs:
            theirs[jobs] |= (jobs.c.withdrawn_from == patient_id) & jobs.c.episode_id.is_(None)
    return theirs
