"""The dashboard, the exports, and the programme's rules and wording."""

from apiflask import APIBlueprint
from flask import render_template
from pydantic import Field

from retinaq.services.access.accounts import named_sites
from retinaq.services.follow_up import wording
from retinaq.services.follow_up.languages import english_names, tag_of
from retinaq.services.http.context import backend
from retinaq.services.http.fields import Line, Query
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.programme.dashboard import dashboard
from retinaq.services.worklist.episodes import Scope
from retinaq.services.worklist.pages import with_filters
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.programme import Rules

blueprint = APIBlueprint("programme_pages", __name__, template_folder="templates", enable_openapi=False)


class ProgrammeQuery(Query):
    language: Line = Field(wording.DEFAULT_LANGUAGE, description="A name or a tag")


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
@blueprint.input(ProgrammeQuery, location="query", arg_name="query")
def programme(query: ProgrammeQuery) -> str:
    with backend().database.read() as connection:
        offered = wording.languages(connection)
        asked_for = query.language if query.language in offered else tag_of(query.language)
        language = asked_for or wording.DEFAULT_LANGUAGE
        return render_template(
            "programme.html",
            rules=load_rules(connection),
            fields=Rules.model_fields,
            sites=named_sites(connection, caller()),
            languages=offered,
            language=language,
            unknown=None if asked_for else query.language,
            language_names=sorted(english_names().values()),
            words=wording.wording_to_edit(connection, language),
            english=wording.load_wording(connection, wording.DEFAULT_LANGUAGE),
            placeholders=wording.PLACEHOLDERS,
        )
