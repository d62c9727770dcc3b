"""The dashboard, the exports, and the programme's rules and wording."""

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.follow_up import wording
from retinaq.services.follow_up.documents import DocumentQuery
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.programme.dashboard import dashboard
from retinaq.services.worklist.episodes import Scope
from retinaq.services.worklist.pages import with_filters
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.programme import Rules

blueprint = APIBlueprint("programme_pages", __name__, template_folder="templates", enable_openapi=False)


@blueprint.get("/dashboard")
@requires(Permission.READ)
@blueprint.input(Scope, location="query", arg_name="query")
def figures(query: Scope) -> str:
    with backend().database.read() as connection:
        found = dashboard(connection, caller(), query)
    return with_filters("dashboard.html", figures=found, query=query)


@blueprint.get("/exports")
@requires(Permission.EXPORT)
def exports() -> str:
    return with_filters("exports.html", query=Scope())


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
