"""The pages. Each shows what an API call answers, and changes things only through the API."""

from datetime import datetime, timedelta

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.access.guard import Permission, caller, requires
from retinaq.services.web.context import backend
from retinaq.services.worklist import wording
from retinaq.services.worklist.api_follow_up import shown_call_list, shown_document
from retinaq.services.worklist.api_reading import shown_case, shown_worklist
from retinaq.services.worklist.call_lists import CallQuery
from retinaq.services.worklist.dashboard import dashboard
from retinaq.services.worklist.documents import DocumentQuery, Kind, snellen
from retinaq.services.worklist.episodes import Scope, filter_choices
from retinaq.services.worklist.listing import WorklistQuery, count_by_tier, unread_urgent
from retinaq.services.worklist.review import ACTION_NAMES, OtherFinding
from retinaq.services.worklist.suggestion import SIDES
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Layer
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.evidence import GRADE_NAMES
from retinaq.shared.triage.programme import Rules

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
    return _with_filters("worklist.html", page=shown_worklist(query), query=query, counts=counts, stamp=stamp)


@blueprint.get("/cases/<int:episode_id>")
@requires(Permission.READ)
def case(episode_id: int) -> str:
    return render_template("case.html", case=shown_case(episode_id), layers=Layer, other_findings=OtherFinding)


@blueprint.get("/cases/<int:episode_id>/slip")
@requires(Permission.UPLOAD)
@blueprint.input(DocumentQuery, location="query", arg_name="query")
def slip(episode_id: int, query: DocumentQuery) -> str:
    return _document(episode_id, "slip", query)


@blueprint.get("/cases/<int:episode_id>/letter")
@requires(Permission.READ)
@blueprint.input(DocumentQuery, location="query", arg_name="query")
def letter(episode_id: int, query: DocumentQuery) -> str:
    return _document(episode_id, "letter", query)


@blueprint.get("/calls")
@requires(Permission.FOLLOW_UP)
@blueprint.input(CallQuery, location="query", arg_name="query")
def calls(query: CallQuery) -> str:
    return _with_filters("calls.html", page=shown_call_list(query), query=query)


@blueprint.get("/dashboard")
@requires(Permission.READ)
@blueprint.input(Scope, location="query", arg_name="query")
def figures(query: Scope) -> str:
    with backend().database.read() as connection:
        found = dashboard(connection, caller(), query)
    return _with_filters("dashboard.html", figures=found, query=query)


@blueprint.get("/exports")
@requires(Permission.EXPORT)
def exports() -> str:
    return _with_filters("exports.html", query=Scope())


@blueprint.get("/programme")
@requires(Permission.ADMINISTER)
@blueprint.input(DocumentQuery, location="query", arg_name="query")
def programme(query: DocumentQuery) -> str:
    with backend().database.read() as connection:
        rules, languages = load_rules(connection), wording.languages(connection)
        known = query.language in languages
        words = wording.load_wording(connection, query.language if known else wording.DEFAULT_LANGUAGE)
    return render_template(
        "programme.html",
        rules=rules,
        fields=Rules.model_fields,
        languages=languages,
        language=query.language,
        words=words,
        placeholders=wording.PLACEHOLDERS,
    )


def _with_filters(template: str, **context: object) -> str:
    with backend().database.read() as connection:
        choices = filter_choices(connection, caller())
    return render_template(template, choices=choices, **context)


def _document(episode_id: int, kind: Kind, query: DocumentQuery) -> str:
    document = shown_document(episode_id, kind, query)
    with backend().database.read() as connection:
        languages = wording.languages(connection)
    return render_template("document.html", document=document, kind=kind, case_id=episode_id, languages=languages)
