"""The pages of the camp. Each shows what the API answers, and changes things only through it."""

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.access.accounts import named_sites
from retinaq.services.http.context import backend
from retinaq.services.http.fields import RowId
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.intake import batches, camp, doubts, jobs
from retinaq.services.intake.api import seen
from retinaq.services.intake.schemas import JobQuery, Page, VisitQuery
from retinaq.shared.domain import Status
from retinaq.shared.photographs.limits import MAX_FILE_BYTES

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
        earlier = batches.list_batches(connection, caller(), page.model_copy(update={"limit": 20}))
        sites = named_sites(connection, caller())
    return render_template("upload.html", earlier=earlier, sites=sites, max_file_bytes=MAX_FILE_BYTES)


@blueprint.get("/batches/<int:batch_id>")
@requires(Permission.UPLOAD)
def batch(batch_id: int) -> str:
    with backend().database.read() as connection:
        row = batches.find_batch(connection, caller(), batch_id)
        progress, problems = batches.progress(connection, row), doubts.problems(connection, row)
        troubles = (Status.FAILED, Status.UNGRADABLE, Status.REJECTED)
        files = {status: jobs.list_jobs(connection, batch_id, JobQuery(status=status)).items for status in troubles}
    seen("view-batch", row)
    return render_template("batch.html", batch=progress, problems=problems, files=files)


@blueprint.get("/live")
@requires(Permission.UPLOAD)
@blueprint.input(LiveQuery, location="query", arg_name="query")
def live(query: LiveQuery) -> str:
    with backend().database.read() as connection:
        recent = batches.list_batches(connection, caller(), Page(limit=20)).items
        if not (query.batch or recent):
            return render_template("live.html", batch=None)
        row = batches.find_batch(connection, caller(), query.batch or recent[0].id)
        visits = camp.visits(connection, row.id, query)
    seen("view-live-list", row)
    return render_template("live.html", batch=row, recent=recent, visits=visits)
