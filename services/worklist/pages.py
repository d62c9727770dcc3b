"""The worklist and the case. Each shows what an API call answers, and changes things only through the API."""

from datetime import datetime, timedelta

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.worklist.api import shown_case, shown_worklist
from retinaq.services.worklist.episodes import filter_choices
from retinaq.services.worklist.explanation import snellen
from retinaq.services.worklist.hiding import hidden_among
from retinaq.services.worklist.listing import WorklistQuery, count_by_tier, unread_urgent
from retinaq.services.worklist.proposals import any_wait
from retinaq.services.worklist.referrals import count_escalated
from retinaq.shared.cameras.identity import used_at
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Layer
from retinaq.shared.thresholds.changes import recent_lowerings
from retinaq.shared.triage.evidence import GRADE_NAMES, SIDES
from retinaq.shared.triage.reading import OtherFinding
from retinaq.shared.triage.words import ACTION_NAMES

blueprint = APIBlueprint(
    "worklist",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/static/worklist",
    enable_openapi=False,
)


@blueprint.app_template_filter()
def duration(hours: float) -> str:
    if hours < 1:
        return f"{int(hours * 60)} min"
    return f"{round(hours)} h" if hours < 48 else f"{round(hours / 24)} days"


@blueprint.app_template_filter()
def from_now(moment: datetime) -> str:
    return duration(abs(now() - moment) / timedelta(hours=1))


blueprint.add_app_template_filter(snellen)
blueprint.record_once(
    lambda state: state.app.jinja_env.globals.update(GRADE_NAMES=GRADE_NAMES, ACTION_NAMES=ACTION_NAMES, SIDES=SIDES)
)


@blueprint.get("/worklist")
@requires(Permission.READ)
@blueprint.input(WorklistQuery, location="query", arg_name="query")
def worklist(query: WorklistQuery) -> str:
    with backend().database.read() as connection:
        stamp = unread_urgent(connection, caller()).stamp
        counts = {} if query.search else count_by_tier(connection, caller(), query)
        waiting = {
            "lowered": recent_lowerings(connection, used_at(caller().site_filter)),
            "proposed": any_wait(connection, caller()),
            "escalated": count_escalated(connection, caller().site_filter(episodes.c.site_id + 0)),
        }
    page = shown_worklist(query)
    waiting["hidden"] = _hidden([entry.id for entry in page.items])
    return with_filters("worklist.html", page=page, query=query, counts=counts, stamp=stamp, **waiting)


@blueprint.get("/cases/<int:episode_id>")
@requires(Permission.READ)
def case(episode_id: int) -> str:
    return render_template(
        "case.html",
        case=shown_case(episode_id),
        hidden=bool(_hidden([episode_id])),
        layers=Layer,
        other_findings=OtherFinding,
    )


def with_filters(template: str, **context: object) -> str:
    """A page that can be narrowed to one of the caller's sites or batches."""
    with backend().database.read() as connection:
        choices = filter_choices(connection, caller())
    return render_template(template, choices=choices, **context)


def _hidden(episode_ids: list[int]) -> set[int]:
    with backend().database.read() as connection:
        return hidden_among(connection, caller(), episode_ids)
