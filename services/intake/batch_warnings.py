"""Problems that are seen only while a batch is sent, and are kept until they are mended or dismissed."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select

from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.schemas import MOST_ITEMS
from retinaq.shared.database.batches import batches, jobs, warnings
from retinaq.shared.database.register import episodes, patients

_OF_A_MANIFEST = (
    Kind.UNREAD_COLUMN,
    Kind.UNREAD_VALUE,
    Kind.ROW_WITHOUT_FILE,
    Kind.FILE_WITHOUT_ROW,
    Kind.CONTRADICTION,
)


def add(connection: Connection, batch_id: int, problems: Sequence[Problem]) -> None:
    """Keep those that the batch does not have yet. Each hangs on the photograph and the patient that it names."""
    if not problems:
        return
    own = warnings.c.batch_id == batch_id
    known = set(
        connection.scalars(select(warnings.c.message).where(own, warnings.c.message.in_([p.message for p in problems])))
    )
    new = {problem.message: problem for problem in problems if problem.message not in known}.values()
    job_ids = _job_ids(connection, batch_id, {problem.file for problem in new})
    patient_ids = _patient_ids(connection, batch_id, {problem.patient for problem in new})
    rows = [
        {"batch_id": batch_id, "kind": problem.kind, "message": problem.message, "identifier": problem.patient}
        | {"job_id": problem.job or job_ids.get(problem.file), "patient_id": patient_ids.get(problem.patient)}
        for problem in new
    ]
    if rows:
        connection.execute(insert(warnings), rows)


def replace_those_of_the_manifest(connection: Connection, batch_id: int, problems: Sequence[Problem]) -> None:
    of_a_correction = (
        (warnings.c.kind == Kind.CONTRADICTION) & warnings.c.job_id.is_not(None) & warnings.c.identifier.is_not(None)
    )
    _remove(connection, warnings.c.batch_id == batch_id, warnings.c.kind.in_(_OF_A_MANIFEST), ~of_a_correction)
    own = [problem.model_copy(update={"job": None}) for problem in problems if problem.kind in _OF_A_MANIFEST]
    add(connection, batch_id, own[:MOST_ITEMS])


def settle(connection: Connection, kind: Kind, job_id: int) -> None:
    _remove(connection, warnings.c.job_id == job_id, warnings.c.kind == kind)


def settle_by_arrival(connection: Connection, batch_id: int, patients_by_path: Collection[tuple[str, str]]) -> None:
    """A photograph has come for a row that lacked one, or in place of the one that a row was changed for."""
    awaiting = warnings.c.kind.in_([Kind.ROW_WITHOUT_FILE, Kind.WAITING_CHANGE])
    theirs = warnings.c.identifier.in_({patient for _, patient in patients_by_path})
    found = select(*warnings.c["id", "identifier"], jobs.c.path).outerjoin(jobs, jobs.c.id == warnings.c.job_id)
    rows = connection.execute(found.where(warnings.c.batch_id == batch_id, awaiting, theirs))
    if settled := [row.id for row in rows if row.path is None or (row.path, row.identifier) in patients_by_path]:
        _remove(connection, warnings.c.id.in_(settled))


def dismiss(connection: Connection, batch_id: int, warning_id: int) -> None:
    _remove(connection, warnings.c.batch_id == batch_id, warnings.c.id == warning_id)


def kept(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    owners = warnings.outerjoin(jobs, jobs.c.id == warnings.c.job_id).outerjoin(episodes)
    owners = owners.outerjoin(patients, patients.c.id == episodes.c.patient_id)
    own = (
        select(warnings, patients.c.identifier.label("owner"))
        .select_from(owners)
        .where(warnings.c.batch_id == batch.id)
    )
    for row in connection.execute(own.order_by(warnings.c.id)):
        if not (row.kind == Kind.WAITING_CHANGE and row.owner == row.identifier):
            yield Problem(kind=row.kind, message=row.message, job=row.job_id, warning=row.id, patient=row.identifier)


def _remove(connection: Connection, *which: ColumnElement[bool]) -> None:
    connection.execute(delete(warnings).where(*which))


def _job_ids(connection: Connection, batch_id: int, paths: set[str | None]) -> dict[str | None, int]:
    named = select(*jobs.c["path", "id"]).where(jobs.c.batch_id == batch_id, jobs.c.path.in_(paths - {None}))
    return {job.path: job.id for job in connection.execute(named.order_by(jobs.c.id))}


def _patient_ids(connection: Connection, batch_id: int, identifiers: set[str | None]) -> dict[str | None, int]:
    site_id = select(batches.c.site_id).where(batches.c.id == batch_id).scalar_subquery()
    named = select(*patients.c["identifier", "id"]).where(patients.c.identifier.in_(identifiers - {None}))
    return {row.identifier: row.id for row in connection.execute(named.where(patients.c.site_id == site_id))}
