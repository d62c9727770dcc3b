"""The call that downloads a case's report."""

from contextlib import suppress

from apiflask import APIBlueprint
from flask import Response

from retinaq.services.follow_up.documents import refuse_if_blind
from retinaq.services.follow_up.papers import record_paper
from retinaq.services.follow_up.pdf import draft, report_pdf
from retinaq.services.http.audit import record_sight
from retinaq.services.http.context import backend
from retinaq.services.http.fields import LanguageTag, Query
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.worklist.episodes import find_episode
from retinaq.services.worklist.reports import load_reports
from retinaq.shared.database.columns import now
from retinaq.shared.errors import DiskFull

blueprint = APIBlueprint("reports", __name__, url_prefix="/api/v1", tag="Follow-up")


class ReportQuery(Query):
    language: LanguageTag | None = None


@blueprint.get("/cases/<int:episode_id>/report.pdf")
@requires(Permission.READ)
@blueprint.input(ReportQuery, location="query", arg_name="query")
def report(episode_id: int, query: ReportQuery) -> Response:
    """The letter as a PDF. Without a `language` it is in the patient's or their site's, and then in English."""
    with backend().database.read() as connection:
        episode = find_episode(connection, caller(), episode_id)
        refuse_if_blind(connection, caller(), episode)
        drafted = draft(connection, load_reports(connection, [episode])[0], query.language)
    pdf = report_pdf(backend().store, drafted, f"Case {episode_id}, as it stood at {now():%Y-%m-%d %H:%M} UTC")
    with suppress(DiskFull), backend().database.write(durable=False) as connection:
        record_paper(connection, episode, "letter")
    record_sight("download-report", episode_id=episode.id, site_id=episode.site_id)
    attachment = {"Content-Disposition": f"attachment; filename=case-{episode_id}.pdf"}
    return Response(pdf, mimetype="application/pdf", headers=attachment)
