"""The pages of the camp. Each shows what the API answers, and changes things only through it."""

import secrets
from collections import defaultdict

from apiflask import APIBlueprint
from flask import render_template, request, session
from sqlalchemy import Connection

from retinaq.services.access.accounts import named_sites
from retinaq.services.http.context import backend
from retinaq.services.http.fields import RowId
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.intake import batches, camp, doubts, jobs
from retinaq.services.intake.api import seen
from retinaq.services.intake.dirty_cameras import dirty_cameras
from retinaq.services.intake.manifest.enclosed import MOST_SHEETS
from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.schemas import JobQuery, Page, VisitQuery
from retinaq.shared.database.batches import jobs as job_rows
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Status
from retinaq.shared.photographs.limits import MAX_FILE_BYTES
from retinaq.shared.refusal import NotFound
from retinaq.shared.tables.reading import MAX_SHEET_BYTES
from retinaq.shared.triage.steps import Step

_BATCHES_SHOWN = 20
_CAMP_BATCH = "camp_batch"

blueprint = APIBlueprint(
    "camp",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/static/intake",
    enable_openapi=False,
)


class LiveQuery(VisitQuery):
    batch: RowId | None = None


@blueprint.get("/upload")
@requires(Permission.UPLOAD)
@blueprint.input(Page, location="query", arg_name="page")
def upload(page: Page) -> str:
    with backend().database.read() as connection:
        earlier = batches.list_batches(connection, caller(), page.model_copy(update={"limit": _BATCHES_SHOWN}))
        files_held = batches.files_held(connection, [batch.id for batch in earlier.items])
        sites = named_sites(connection, caller())
    limits = {"file_bytes": MAX_FILE_BYTES, "sheet_bytes": MAX_SHEET_BYTES, "sheets": MOST_SHEETS}
    return render_template("upload.html", earlier=earlier, files_held=files_held, sites=sites, limits=limits)


@blueprint.get("/batches/<int:batch_id>")
@requires(Permission.UPLOAD)
def batch(batch_id: int) -> str:
    with backend().database.read() as connection:
        row = batches.find_batch(connection, caller(), batch_id)
        progress, problems = batches.progress(connection, row), doubts.problems(connection, caller(), row)
        troubles = (Status.FAILED, Status.REJECTED)
        files = {status: jobs.list_jobs(connection, batch_id, JobQuery(status=status)) for status in troubles}
        files[Status.UNGRADABLE] = camp.to_retake(connection, batch_id, JobQuery().limit)
        sites = named_sites(connection, caller())
    seen("view-batch", row)
    sections = defaultdict(list)
    for problem in problems:
        sections[_section_for(problem)].append(problem)
    return render_template("batch.html", batch=progress, files=files, sites=sites, **sections)


@blueprint.get("/live")
@requires(Permission.UPLOAD)
@blueprint.input(LiveQuery, location="query", arg_name="query")
def live(query: LiveQuery) -> str:
    """With no batch named, it shows the one that this browser was last on, whatever others have uploaded since."""
    with backend().database.read() as connection:
        listed = batches.list_batches(connection, caller(), Page(limit=_BATCHES_SHOWN)).items
        recent = [batch for batch in listed if not batch.withdrawn]
        for_a_new_batch = {
            "sites": named_sites(connection, caller()),
            "key": secrets.token_hex(16),
            "today": now().date(),
        }
        batch_id = query.batch or _remembered_batch(connection) or (recent[0].id if recent else None)
        if batch_id is None:
            return render_template("live.html", batch=None, **for_a_new_batch)
        row = batches.find_batch(connection, caller(), batch_id)
        visits = camp.visits(connection, row.id, query)
        unsure = [visit.episode for visit in visits.items if Step.CHECK_SIDE in visit.steps]
        dirty = dirty_cameras(connection, row.id)
        side_checks = defaultdict(list)
        for problem in doubts.sides_in_doubt(connection, job_rows.c.episode_id.in_(unsure)) if unsure else ():
            side_checks[problem.episode].append(problem)
    if "X-Background" not in request.headers:
        session[_CAMP_BATCH] = row.id
    seen("view-live-list", row)
    shown = {"visits": visits, "badges": camp.badges, "side_checks": side_checks, "dirty_cameras": dirty}
    return render_template("live.html", batch=row, recent=recent, **shown, **for_a_new_batch)


def _remembered_batch(connection: Connection) -> int | None:
    try:
        return int(batches.find_batch(connection, caller(), session[_CAMP_BATCH]).id)
    except (KeyError, NotFound):
        return None


def _section_for(problem: Problem) -> str:
    if problem.warning:
        return "doubts" if problem.kind is Kind.WAITING_CHANGE else "warnings"
    return "unphotographed" if problem.kind is Kind.ROW_WITHOUT_FILE else "doubts"
