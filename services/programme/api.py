"""The API for running a programme: its rules, its wording, its figures and its exports."""

import re
from collections.abc import Iterator

from apiflask import APIBlueprint
from flask import Response
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, select

from retinaq.services.follow_up import wording
from retinaq.services.follow_up.wording import Wording, WordingChange
from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.fields import LANGUAGE
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.http.stale import Change
from retinaq.services.programme.dashboard import Dashboard, dashboard
from retinaq.services.programme.exports.fhir import fhir_bundle, load_naming
from retinaq.services.programme.exports.table import note_headings, screenings_csv
from retinaq.services.programme.exports.training import training_zip
from retinaq.services.worklist.episodes import Scope
from retinaq.services.worklist.reports import Report, stream_reports
from retinaq.shared.changes import note_changes
from retinaq.shared.database.clinic import programme
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import Refusal
from retinaq.shared.triage.episode import load_rules, programme_key, save_rules
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, State

blueprint = APIBlueprint("programme", __name__, url_prefix="/api/v1", tag="Programme")


class RulesChange(Rules, Change):
    """The rules to change."""


class Languages(BaseModel):
    items: list[str]


@blueprint.get("/programme")
@requires(Permission.READ)
@blueprint.output(Rules)
def rules() -> Rules:
    """The programme's rules."""
    with backend().database.read() as connection:
        return load_rules(connection)


@blueprint.patch("/programme")
@requires(Permission.ADMINISTER)
@blueprint.input(RulesChange, arg_name="change")
@blueprint.output(Rules)
def change_rules(change: RulesChange) -> Rules:
    """Change the rules that you name, and keep the rest."""
    named = change.model_dump(exclude_unset=True)
    with backend().database.write() as connection:
        _lock_programme(connection)
        stored = load_rules(connection)
        change.refuse_if_stale(stored.model_dump(mode="json"))
        changed = stored.model_copy(update=named)
        save_rules(connection, changed)
        if _as_exported(changed) != _as_exported(stored):
            note_changes(connection)
        audit.record(connection, "change-rules", detail=named)
    return changed


@blueprint.get("/wordings")
@requires(Permission.UPLOAD)
@blueprint.output(Languages)
def languages() -> Languages:
    """The languages in which slips and letters can be printed."""
    with backend().database.read() as connection:
        return Languages(items=wording.languages(connection))


@blueprint.get("/wordings/<language>")
@requires(Permission.UPLOAD)
@blueprint.output(Wording)
def read_wording(language: str) -> Wording:
    """The words of slips and letters in one language."""
    with backend().database.read() as connection:
        return wording.load_wording(connection, _checked(language))


@blueprint.put("/wordings/<language>")
@requires(Permission.ADMINISTER)
@blueprint.input(Wording, arg_name="words")
@blueprint.output(Wording)
def save_wording(language: str, words: Wording) -> Wording:
    """Add or replace a language. A phrase that you leave out is the built-in English one."""
    with backend().database.write() as connection:
        wording.save_wording(connection, _checked(language), words)
        audit.record(connection, "change-wording", detail={"language": language})
    return words


@blueprint.patch("/wordings/<language>")
@requires(Permission.ADMINISTER)
@blueprint.input(WordingChange, arg_name="change")
@blueprint.output(Wording)
def change_wording(language: str, change: WordingChange) -> Wording:
    """Change the phrases that you name, and keep the rest. A new language starts from the programme's English."""
    with backend().database.write() as connection:
        _lock_programme(connection)
        stored = wording.wording_to_edit(connection, _checked(language))
        change.refuse_if_stale(stored.model_dump())
        changed = stored.model_copy(update=change.model_dump(exclude_unset=True))
        wording.save_wording(connection, language, changed)
        audit.record(connection, "change-wording", detail={"language": language})
    return changed


@blueprint.delete("/wordings/<language>")
@requires(Permission.ADMINISTER)
@blueprint.output({}, 204)
def delete_wording(language: str) -> None:
    """Remove a language. For `en`, go back to the built-in words."""
    with backend().database.write() as connection:
        wording.delete_wording(connection, _checked(language))
        audit.record(connection, "delete-wording", detail={"language": language})


@blueprint.get("/dashboard")
@requires(Permission.READ)
@blueprint.input(Scope, location="query", arg_name="scope")
@blueprint.output(Dashboard)
def figures(scope: Scope) -> Dashboard:
    """Grade mix, photograph quality, backlog, time to review, agreement and referral outcomes."""
    with backend().database.read() as connection:
        return dashboard(connection, caller(), scope)


@blueprint.get("/exports/screenings.csv")
@requires(Permission.EXPORT)
@blueprint.input(Scope, location="query", arg_name="scope")
def export_table(scope: Scope) -> Response:
    """One row for each episode, safe to open in a spreadsheet."""
    with backend().database.read() as connection:
        headings = note_headings(connection, scope.conditions(caller()))
    return _download(screenings_csv(_exported(scope), headings), "screenings.csv", "text/csv", scope)


@blueprint.get("/exports/training.zip")
@requires(Permission.EXPORT)
@blueprint.input(Scope, location="query", arg_name="scope")
def export_training(scope: Scope) -> Response:
    """Reviewed photographs and their grades, for `retinaq train`."""
    reviewed = _exported(scope, episodes.c.state == State.REVIEWED.value)
    return _download(training_zip(backend(), reviewed, _key()), "training.zip", "application/zip", scope)


@blueprint.get("/exports/fhir.json")
@requires(Permission.EXPORT)
@blueprint.input(Scope, location="query", arg_name="scope")
def export_fhir(scope: Scope) -> Response:
    """A FHIR R4 bundle with a DiagnosticReport for each episode of an identified patient."""
    bundle = fhir_bundle(_exported(scope, with_photographs=False), load_naming(backend().database))
    return _download(bundle, "fhir.json", "application/fhir+json", scope)


def _as_exported(rules: Rules) -> list[object]:
    """What of the rules shows in a case's export."""
    return [rules.programme_id_system, *map(rules.interval, Action)]


def _checked(language: str) -> str:
    if not re.fullmatch(LANGUAGE, language):
        raise Refusal("A language is a tag such as hi, ta or pt-BR.")
    return language


def _lock_programme(connection: Connection) -> None:
    """Let two administrators change its rules or wording only one after the other."""
    programme_key(connection)  # makes the row
    connection.execute(select(programme.c.id).with_for_update())


def _key() -> str:
    with backend().database.write() as connection:
        return programme_key(connection)


def _exported(scope: Scope, *conditions: ColumnElement[bool], with_photographs: bool = True) -> Iterator[Report]:
    return stream_reports(
        backend().database, [*scope.conditions(caller()), *conditions], with_photographs=with_photographs
    )


def _download(content: Iterator[str] | Iterator[bytes], name: str, kind: str, scope: Scope) -> Response:
    audit.record_sight("export", site_id=scope.site, file=name, **scope.model_dump(mode="json", exclude_none=True))
    return Response(content, mimetype=kind, headers={"Content-Disposition": f"attachment; filename={name}"})
