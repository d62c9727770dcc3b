"""Jobs as the API shows them."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, select

from retinaq.services.http.roles import Caller
from retinaq.services.intake.results_csv import BriefJob, BriefResult
from retinaq.services.intake.schemas import Job, JobQuery, Jobs, Result
from retinaq.shared.assessment import Assessment
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.refusal import NotFound

type _Row = Row[*tuple[Any, ...]]

JOBS = (
    select(
        *jobs.c["id", "batch_id", "episode_id", "path", "status", "stage", "reason", "eye"],
        batches.c.site_id,
        patients.c.identifier,
        *results.c["assessment", "pictures_key"],
    )
    .select_from(jobs)
    .join(batches, batches.c.id == jobs.c.batch_id)
    .outerjoin(episodes, episodes.c.id == jobs.c.episode_id)
    .outerjoin(patients, patients.c.id == episodes.c.patient_id)
    .outerjoin(results, results.c.id == jobs.c.result_id)
    .order_by(jobs.c.id)
)


def find_job(connection: Connection, by: Caller, job_id: int) -> _Row:
    job = connection.execute(JOBS.where(jobs.c.id == job_id)).first()
    if job is None or not by.may_see(job.site_id):
        raise NotFound("There is no such job.")
    return job


def list_jobs(connection: Connection, batch_id: int, query: JobQuery) -> Jobs:
    chosen = JOBS.where(jobs.c.batch_id == batch_id, jobs.c.id > (query.cursor or 0))
    if query.status:
        chosen = chosen.where(jobs.c.status == query.status)
    rows = connection.execute(chosen.limit(query.limit + 1)).all()
    items = [shown(row) for row in rows[: query.limit]]
    return Jobs(items=items, next=items[-1].id if len(rows) > query.limit else None)


def all_jobs(connection: Connection, batch_id: int) -> Iterator[BriefJob]:
    columns = JOBS.with_only_columns(
        *jobs.c["id", "path", "eye", "status", "reason"], patients.c.identifier, results.c.assessment
    )
    rows: Any = connection.execute(columns.where(jobs.c.batch_id == batch_id).execution_options(yield_per=1000))
    for job_id, path, eye, status, reason, patient, assessment in rows:
        result: Any = assessment and BriefResult.model_validate_json(assessment)
        yield BriefJob(job_id, path, patient, eye or (result and result.eye), status, reason, result)


def shown(job: _Row) -> Job:
    eye, result = job.eye, None
    if job.assessment:
        found = Assessment.model_validate_json(job.assessment)
        eye = eye or found.eye
        result = Result(**dict(found) | {"eye": eye}, detected_eye=found.eye, file=job.path, patient=job.identifier)
    return Job(
        id=job.id,
        file=job.path,
        status=job.status,
        batch=job.batch_id,
        stage=job.stage,
        reason=job.reason,
        patient=job.identifier,
        eye=eye,
        episode=job.episode_id,
        result=result,
    )
