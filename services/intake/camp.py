"""What a batch asks of the people at the camp: each patient's next step, and identities to put right."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select

from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.schemas import Advice, Visit, VisitQuery, Visits
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.domain import Status, Tier
from retinaq.shared.register.details import differences

_PHOTOGRAPHED = jobs.join(episodes, episodes.c.id == jobs.c.episode_id).outerjoin(patients)
_NAMES_SHOWN = 4
# Triage's own words for why a patient is neither referred nor cleared, the first to act on first.
_ADVICE = {
    "pending": Advice.WAIT,
    "poor photograph": Advice.RETAKE,
    "file rejected": Advice.RETAKE,
    "file failed": Advice.RETAKE,
    "side ": Advice.CHECK_SIDE,
    "eye missing": Advice.EYE_MISSING,
}


def visits(connection: Connection, batch_id: int, query: VisitQuery) -> Visits:
    """The batch's patients, whoever was photographed last first."""
    later = jobs.alias()
    superseded = exists().where(later.c.episode_id == jobs.c.episode_id, later.c.id > jobs.c.id)
    chosen = (
        select(*jobs.c["id", "path", "episode_id"], *episodes.c["tier", "reason"], *patients.c["identifier", "name"])
        .select_from(_PHOTOGRAPHED)
        # The sum keeps the planner on the episode's few jobs, and off the batch's many.
        .where(jobs.c.batch_id == batch_id, ~superseded.where(later.c.batch_id + 0 == batch_id))
    )
    if query.tier:
        chosen = chosen.where(episodes.c.tier == query.tier)
    if query.cursor:
        chosen = chosen.where(jobs.c.id < query.cursor)
    rows = connection.execute(chosen.order_by(jobs.c.id.desc()).limit(query.limit + 1)).all()
    shown = rows[: query.limit]
    return Visits(items=[_visit(row) for row in shown], next=shown[-1].id if len(rows) > query.limit else None)


def _visit(row: Row[Any]) -> Visit:
    if row.tier is Tier.UNGRADABLE:
        advice = next((advice for words, advice in _ADVICE.items() if words in row.reason), Advice.REFER)
    else:
        advice = Advice.REFER if row.tier in (Tier.URGENT, Tier.REFER) else Advice.DONE
    return Visit(
        episode=row.episode_id,
        patient=row.identifier,
        name=row.name,
        file=row.path,
        tier=row.tier,
        advice=advice,
        reason=row.reason,
    )


def problems(connection: Connection, batch: Row[Any]) -> list[Problem]:
    checks = (_identity_conflicts, _same_photographs, _side_conflicts, _unidentified)
    return [problem for check in checks for problem in check(connection, batch)]


def _identity_conflicts(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    in_batch = select(episodes.c.patient_id).join(jobs).where(jobs.c.batch_id == batch.id)
    for new in connection.execute(select(patients).where(patients.c.id.in_(in_batch), patients.c.variant > 0)).all():
        namesakes = select(patients).where(patients.c.site_id == new.site_id, patients.c.identifier == new.identifier)
        known = connection.execute(namesakes.order_by(patients.c.variant).limit(1)).one()
        message = (
            f"Patient {new.identifier} is known as {_described(known)}, but came with another "
            f"{' and '.join(differences(known, new)) or 'description'}: {_described(new)}. "
            "The photographs are graded, and kept apart until a person decides."
        )
        yield Problem(kind=Kind.IDENTITY_CONFLICT, message=message, patient_record=new.id)


def _described(patient: Row[Any]) -> str:
    born = patient.birth_date and f"born {patient.birth_date}"
    return ", ".join(filter(None, (patient.name, patient.sex, born))) or "someone with no particulars"


def _same_photographs(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    """Equal bytes under two patients of the site, in this batch or across batches."""
    own = select(jobs.c.sha256).where(jobs.c.batch_id == batch.id, jobs.c.status != Status.REJECTED)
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
            yield Problem(kind=Kind.SAME_PHOTOGRAPH, message=message, job=rows[-1].job)


def _side_conflicts(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    conflicting = (
        select(*jobs.c["id", "path", "eye"], results.c.eye.label("detected"))
        .join(results, results.c.id == jobs.c.result_id)
        .where(jobs.c.batch_id == batch.id, results.c.eye_confident, results.c.eye != jobs.c.eye)
    )
    for job in connection.execute(conflicting.order_by(jobs.c.id)):
        message = f"{job.path} is given as the {job.eye} eye, but looks like a {job.detected} eye."
        yield Problem(kind=Kind.SIDE_CONFLICT, message=message, job=job.id)


def _unidentified(connection: Connection, batch: Row[Any]) -> Iterator[Problem]:
    nameless = select(*jobs.c["id", "path"]).select_from(_PHOTOGRAPHED).where(episodes.c.patient_id.is_(None))
    nameless = nameless.where(jobs.c.batch_id == batch.id, jobs.c.status != Status.REJECTED)
    for job in connection.execute(nameless.order_by(jobs.c.id)):
        yield Problem(kind=Kind.UNIDENTIFIED, message=f"{job.path} has no patient.", job=job.id)
