"""What is in doubt about a batch's patients and photographs, for a person to put right."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Connection, Row, Select, exists, func, select, union

from retinaq.services.http.roles import Caller
from retinaq.services.intake import batch_warnings
from retinaq.services.intake.link_doubts import links_in_doubt
from retinaq.services.intake.problems import Kind, Problem
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import patient_marks
from retinaq.shared.database.register import entries, episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.domain import Status, Tier
from retinaq.shared.register.details import differences
from retinaq.shared.register.look_alikes import look_alikes
from retinaq.shared.triage.episode import PHOTOGRAPHS, decision_of, photograph_of
from retinaq.shared.triage.marks import PatientStatus

_PHOTOGRAPHED = jobs.join(episodes, episodes.c.id == jobs.c.episode_id).outerjoin(patients)
_NAMES_SHOWN = 4


def problems(connection: Connection, caller: Caller, batch: Row[Any]) -> list[Problem]:
    checks = (_identity_conflicts, _look_alikes, _same_photographs, _side_conflicts, _unidentified, _unphotographed)
    found = [problem for check in checks for problem in check(connection, batch)]
    found += links_in_doubt(connection, caller, episodes_of(batch.id))
    found += _marked_dead(connection, batch)
    listed = {problem.patient for problem in found if problem.kind is Kind.ROW_WITHOUT_FILE}
    kept = () if batch.withdrawn else batch_warnings.kept(connection, batch)
    return found + [p for p in kept if not (p.kind is Kind.ROW_WITHOUT_FILE and p.patient and p.patient in listed)]


def episodes_of(batch_id: int) -> CompoundSelect[Any]:
    """Those that the batch has a photograph or a row of."""
    return union(*(select(table.c.episode_id).where(table.c.batch_id == batch_id) for table in (jobs, entries)))


def unphotographed(batch_id: int) -> Select[Any]:
    """The batch's episodes that have a row and no photograph, with their patients."""
    has_row = episodes.c.id.in_(select(entries.c.episode_id).where(entries.c.batch_id == batch_id))
    chosen = select(episodes, *patients.c["identifier", "name", "variant"]).select_from(episodes.outerjoin(patients))
    return chosen.where(has_row, ~exists().where(jobs.c.episode_id == episodes.c.id))


def sides_in_doubt(connection: Connection, which: ColumnElement[bool]) -> list[Problem]:
    """Photographs that look like the other eye, and those of a patient that are of no known eye."""
    contradicted = results.c.eye_confident & (results.c.eye != jobs.c.eye)
    has_patient = exists().where(episodes.c.id == jobs.c.episode_id, episodes.c.patient_id.is_not(None))
    unknown = jobs.c.eye.is_(None) & ~results.c.eye_confident & (results.c.status != Status.REJECTED) & has_patient
    candidates = PHOTOGRAPHS.add_columns(jobs.c.path).where(
        which, jobs.c.episode_id.is_not(None), contradicted | unknown
    )
    found = []
    for job in connection.execute(candidates):
        if job.eye is None:
            kind, message = Kind.SIDE_UNKNOWN, f"{job.path} does not say which eye it is of."
        elif photograph_of(job).side_in_conflict:
            kind = Kind.SIDE_CONFLICT
            message = f"{job.path} is given as the {job.eye} eye, but looks like a {job.detected_eye} eye."
        else:
            continue
        found.append(Problem(kind=kind, message=message, job=job.id, file=job.path, episode=job.episode_id))
    return found


def _patients_of(batch: Row[Any]) -> Select[Any]:
    return select(episodes.c.patient_id).where(episodes.c.id.in_(episodes_of(batch.id)))


def _identity_conflicts(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    newcomers = select(patients).where(patients.c.id.in_(_patients_of(batch)), patients.c.variant > 0)
    for new in connection.execute(newcomers.order_by(patients.c.id)).all():
        namesakes = select(patients).where(patients.c.site_id == new.site_id, patients.c.identifier == new.identifier)
        known = connection.execute(namesakes.order_by(patients.c.variant).limit(1)).one()
        if differing := differences(known, new):
            doubt = f"came with another {' and '.join(differing)}"
        else:
            doubt = "the ID has been given to another too, and what came since does not say whose it is"
        message = (
            f"Patient {new.identifier} is known as {_described(known)}, but {doubt}: {_described(new)}. "
            "The photographs are graded, and kept apart until a person decides."
        )
        yield Problem(kind=Kind.IDENTITY_CONFLICT, message=message, patient_record=new.id, patient=new.identifier)


def _look_alikes(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    pairs = list(look_alikes(connection, batch.site_id))
    own = set(connection.scalars(_patients_of(batch))) if pairs else set()
    for new, known in pairs:
        if own & {new.id, known.id}:
            message = (
                f"The IDs {known.identifier} ({_described(known)}) and {new.identifier} ({_described(new)}) "
                "may be one person's. They are kept apart until a person decides."
            )
            yield Problem(kind=Kind.IDENTITY_CONFLICT, message=message, patient_record=new.id, patient=new.identifier)


def _marked_dead(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    visit = episodes.alias()
    marked = exists().where(visit.c.patient_id == patients.c.id, patient_marks.c.episode_id == visit.c.id)
    marked = marked.where(patient_marks.c.value == PatientStatus.DEAD.value)
    theirs: Select[Any] = select(*episodes.c["id", "decision"], patients.c.identifier).join(patients)
    for row in connection.execute(theirs.where(episodes.c.id.in_(episodes_of(batch.id)), marked)):
        if decision_of(row).presence.death_in_doubt:
            message = (
                f"Patient {row.identifier} was marked dead, and has been photographed since. They are screened as "
                "usual. Correct the ID or, on their Follow-up page, say that they are alive."
            )
            yield Problem(kind=Kind.MARKED_DEAD, message=message, patient=row.identifier, episode=row.id)


def _described(patient: Row[Any]) -> str:
    born = (
        f"born {patient.birth_date}"
        if patient.birth_date
        else patient.birth_year and f"born about {patient.birth_year}"
    )
    folder = patient.folder and ("in the top folder" if patient.folder == "." else f"in the folder {patient.folder}")
    words = ", ".join(filter(None, (patient.name, patient.sex, born))) or "someone with no particulars"
    return f"{words}, {folder}" if folder else words


def _unphotographed(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    for episode in connection.execute(unphotographed(batch.id).order_by(*episodes.c["rank", "id"])):
        who = f"Patient {episode.identifier}" if episode.identifier else "Someone with no ID"
        why = " and ".join(decision_of(episode).concerns) or episode.reason
        alarm = f" They must be referred: {why}." if episode.tier in (Tier.URGENT, Tier.REFER) else ""
        message = f"{who} is in the manifest, and is not photographed.{alarm}"
        yield Problem(kind=Kind.ROW_WITHOUT_FILE, message=message, patient=episode.identifier, episode=episode.id)


def _same_photographs(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    """Equal bytes under two patients of the site, in this batch or across batches."""
    own = select(jobs.c.sha256).where(jobs.c.batch_id == batch.id, jobs.c.status != Status.REJECTED)
    own = own.where(jobs.c.episode_id.is_not(None))
    copies = (
        select(jobs.c.sha256, patients.c.identifier, func.max(jobs.c.id).label("job"))
        .select_from(_PHOTOGRAPHED)
        .where(jobs.c.sha256.in_(own), patients.c.site_id + 0 == batch.site_id)
        .group_by(jobs.c.sha256, patients.c.id, patients.c.identifier)
        .subquery()
    )
    named = select(copies, jobs.c.path).join(jobs, jobs.c.id == copies.c.job).order_by(copies.c.sha256, copies.c.job)
    for _, group in groupby(connection.execute(named).all(), key=lambda copy: copy.sha256):
        if len(rows := list(group)) > 1:
            names = ", ".join(f"{row.identifier} ({row.path})" for row in rows[:_NAMES_SHOWN])
            more = ", ..." if len(rows) > _NAMES_SHOWN else "."
            message = f"The same photograph is under {len(rows)} patients: {names}{more}"
            yield Problem(kind=Kind.SAME_PHOTOGRAPH, message=message, job=rows[-1].job, file=rows[-1].path)


def _side_conflicts(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    return iter(sides_in_doubt(connection, (jobs.c.batch_id == batch.id) & jobs.c.eye.is_not(None)))


def _unidentified(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    nameless = select(*jobs.c["id", "path"]).select_from(_PHOTOGRAPHED).where(episodes.c.patient_id.is_(None))
    nameless = nameless.where(jobs.c.batch_id == batch.id, jobs.c.status != Status.REJECTED)
    for job in connection.execute(nameless.order_by(jobs.c.id)):
        yield Problem(kind=Kind.UNIDENTIFIED, message=f"{job.path} has no patient.", job=job.id)
