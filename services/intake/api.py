"""The API for batches, their files and their results."""

from collections.abc import Callable
from typing import Any

from apiflask import APIBlueprint, FileSchema
from flask import Response, request
from sqlalchemy import Row

from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.intake import batch_warnings, batches, camp, doubts, jobs, schemas, uploads
from retinaq.services.intake.batch_updates import bring_up_to_date
from retinaq.services.intake.multipart import read_parts
from retinaq.services.intake.reception import Reception
from retinaq.services.intake.results_csv import results_csv
from retinaq.shared.database.engine import Database
from retinaq.shared.domain import Layer, mask_name
from retinaq.shared.jobs.backlog import cancel_batch, retry_failed
from retinaq.shared.refusal import NotFound
from retinaq.shared.runtime.store import bundle, unbundle

blueprint = APIBlueprint("intake", __name__, url_prefix="/api/v1", tag="Intake")


def _batch(batch_id: int) -> Row[Any]:
    with backend().database.read() as connection:
        return batches.find_batch(connection, caller(), batch_id)


def seen(action: str, batch: Row[Any]) -> None:
    """A page's own refreshing is not logged again."""
    if "X-Background" not in request.headers:
        audit.record_sight(action, site_id=batch.site_id, batch=batch.id)


@blueprint.post("/batches")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.NewBatch, arg_name="new")
@blueprint.output(schemas.Batch, 201)
@blueprint.doc(responses={200: "An earlier batch, found by `key` or `resume`"})
def open_batch(new: schemas.NewBatch) -> tuple[schemas.Batch, int]:
    """Open a batch."""
    with backend().database.write() as connection:
        batch, is_new = batches.open_batch(connection, caller(), new)
        action = "open-batch" if is_new else "resume-batch"
        audit.record(connection, action, site_id=batch.site_id, detail={"batch": batch.id})
    if not is_new:
        bring_up_to_date(backend().database, batch, new)
        batch = _batch(batch.id)
    return schemas.Batch(**batch._asdict()), 201 if is_new else 200


@blueprint.post("/batches/lookups")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.Lookup, arg_name="lookup")
@blueprint.output(schemas.Found)
def look_up(lookup: schemas.Lookup) -> schemas.Found:
    """Find the batch, of any name and site, that holds these files already. Nothing is changed."""
    with backend().database.read() as connection:
        return schemas.Found(batch=batches.look_up(connection, caller(), lookup.resume))


@blueprint.get("/batches")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.Page, location="query", arg_name="page")
@blueprint.output(schemas.Batches)
def list_batches(page: schemas.Page) -> schemas.Batches:
    """Your sites' batches, newest first."""
    with backend().database.read() as connection:
        return batches.list_batches(connection, caller(), page)


@blueprint.get("/batches/<int:batch_id>")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Progress)
def batch_progress(batch_id: int) -> schemas.Progress:
    """Counts by outcome and stage, and the time left."""
    with backend().database.read() as connection:
        return batches.progress(connection, batches.find_batch(connection, caller(), batch_id))


@blueprint.post("/batches/<int:batch_id>/images")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Receipts, 202)
@blueprint.doc(responses={413: "The request as a whole is too large", 422: "The request or its manifest is unusable"})
def upload(batch_id: int) -> schemas.Receipts:
    """Upload photographs or ZIP archives.

    The answer comes once originals and jobs are durable. A file sent again gets the job that it already has.
    """
    return uploads.receive(backend(), _batch(batch_id), read_parts(request))


@blueprint.post("/batches/<int:batch_id>/files")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.Announcements, arg_name="announced")
@blueprint.output(schemas.Holdings)
def announce(batch_id: int, announced: schemas.Announcements) -> schemas.Holdings:
    """Ask which files the batch holds.

    Those that it holds take the details given. A file that the sender has `rejected` gets a job that says so.
    """
    reception = Reception(backend(), _batch(batch_id), hold=announced.hold)
    for file in announced.files:
        reception.note(file)
    reception.commit()
    return schemas.Holdings(jobs=[arrival.receipt for arrival in reception.arrivals])


@blueprint.post("/batches/<int:batch_id>/manifest")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Problems)
def apply_manifest(batch_id: int) -> schemas.Problems:
    """Identify the files that the batch already holds."""
    batch = _batch(batch_id)
    problems = uploads.apply_manifest(backend(), batch, read_parts(request))
    seen("apply-manifest", batch)
    return schemas.Problems(items=problems)


@blueprint.post("/batches/<int:batch_id>/rows")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.PatientRows, arg_name="given")
@blueprint.output({}, 204)
def take_rows(batch_id: int, given: schemas.PatientRows) -> None:
    """Give patients their rows of the register by ID. One who has no photograph is listed as not photographed."""
    uploads.take_rows(backend(), _batch(batch_id), given.rows)


@blueprint.put("/batches/<int:batch_id>/warnings")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.Warnings, arg_name="given")
@blueprint.output({}, 204)
def keep_warnings(batch_id: int, given: schemas.Warnings) -> None:
    """Keep a plan's problems with the batch, in place of the last manifest's."""
    with backend().database.write() as connection:
        batches.find_batch(connection, caller(), batch_id)
        batch_warnings.replace_those_of_the_manifest(connection, batch_id, given.items)


@blueprint.delete("/batches/<int:batch_id>/warnings/<int:warning_id>")
@requires(Permission.UPLOAD)
@blueprint.output({}, 204)
def dismiss_warning(batch_id: int, warning_id: int) -> None:
    """Take a problem that has a `warning` off the list."""
    with backend().database.write() as connection:
        batch = batches.find_batch(connection, caller(), batch_id)
        batch_warnings.dismiss(connection, batch_id, warning_id)
        audit.record(connection, "dismiss-warning", site_id=batch.site_id, detail={"batch": batch_id})


@blueprint.post("/plans")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Plan)
def plan() -> schemas.Plan:
    """See how files would be matched to patients, before sending them."""
    return uploads.plan(read_parts(request))


@blueprint.get("/batches/<int:batch_id>/jobs")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.JobQuery, location="query", arg_name="query")
@blueprint.output(schemas.Jobs)
def list_jobs(batch_id: int, query: schemas.JobQuery) -> schemas.Jobs:
    """The batch's jobs, in the order that they came."""
    seen("list-jobs", _batch(batch_id))
    with backend().database.read() as connection:
        return jobs.list_jobs(connection, batch_id, query)


@blueprint.get("/batches/<int:batch_id>/results.csv")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.ResultsQuery, location="query", arg_name="query")
@blueprint.output(FileSchema(), content_type="text/csv")
def results(batch_id: int, query: schemas.ResultsQuery) -> Response:
    """One row a file, most urgent first."""
    batch = _batch(batch_id)
    audit.record_sight("download-results", site_id=batch.site_id, batch=batch.id)
    with backend().database.read() as connection:
        table = "".join(results_csv(jobs.all_jobs(connection, batch_id))).encode(
            "utf-8-sig" if query.excel else "utf-8"
        )
    return Response(table, mimetype="text/csv", headers={"Content-Disposition": "attachment; filename=results.csv"})


@blueprint.get("/batches/<int:batch_id>/patients")
@requires(Permission.UPLOAD)
@blueprint.input(schemas.VisitQuery, location="query", arg_name="query")
@blueprint.output(schemas.Visits)
def live_list(batch_id: int, query: schemas.VisitQuery) -> schemas.Visits:
    """Each patient's next step: retake, eye missing, refer or done."""
    seen("view-live-list", _batch(batch_id))
    with backend().database.read() as connection:
        return camp.visits(connection, batch_id, query)


@blueprint.get("/batches/<int:batch_id>/problems")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Problems)
def problems(batch_id: int) -> schemas.Problems:
    """Doubts about who is in a photograph or which eye, patients with no photograph, and the manifest's warnings."""
    batch = _batch(batch_id)
    seen("view-problems", batch)
    with backend().database.read() as connection:
        return schemas.Problems(items=doubts.problems(connection, caller(), batch))


@blueprint.post("/batches/<int:batch_id>/cancel")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Changed)
def cancel(batch_id: int) -> schemas.Changed:
    """End the unfinished jobs as `failed`. They stay in view, and can be retried."""
    return _change_jobs(batch_id, "cancel-batch", cancel_batch)


@blueprint.post("/batches/<int:batch_id>/retry")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Changed)
def retry(batch_id: int) -> schemas.Changed:
    """Queue the failed jobs again."""
    return _change_jobs(batch_id, "retry-batch", retry_failed)


def _change_jobs(batch_id: int, action: str, change: Callable[[Database, int], int]) -> schemas.Changed:
    """It is made in steps, so it is logged even when it is cut short, and then with no count."""
    batch, count = _batch(batch_id), None
    try:
        count = change(backend().database, batch_id)
    finally:
        with backend().database.write() as connection:
            audit.record(connection, action, site_id=batch.site_id, detail={"batch": batch_id, "jobs": count})
    backend().broker.wake()
    return schemas.Changed(jobs=count)


@blueprint.get("/jobs/<int:job_id>")
@requires(Permission.UPLOAD)
@blueprint.output(schemas.Job)
def job(job_id: int) -> schemas.Job:
    """One file's status and result."""
    with backend().database.read() as connection:
        return jobs.shown(jobs.find_job(connection, caller(), job_id))


@blueprint.get("/jobs/<int:job_id>/masks.zip")
@requires(Permission.UPLOAD)
@blueprint.output(FileSchema(), content_type="application/zip")
def masks(job_id: int) -> Response:
    """Each layer's probabilities as `mask-LAYER.png`, covering the result's `frame`."""
    with backend().database.read() as connection:
        key = jobs.find_job(connection, caller(), job_id).pictures_key
    pictures = unbundle(backend().store.get(key)) if key else {}
    kept = {name: pictures[name] for name in map(mask_name, Layer) if name in pictures}
    if not kept:
        raise NotFound("This job has no masks. They are kept only for batches opened with `masks`.")
    return Response(bundle(kept), mimetype="application/zip")
