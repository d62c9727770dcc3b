"""The slip, the letter, the call lists and one patient's follow-up."""

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.follow_up import wording
from retinaq.services.follow_up.api import shown_call_list, shown_document, shown_slips
from retinaq.services.follow_up.call_lists import CallQuery
from retinaq.services.follow_up.direction import in_order
from retinaq.services.follow_up.documents import DocumentQuery, Kind
from retinaq.services.follow_up.languages import name_of
from retinaq.services.follow_up.slips import SlipsQuery
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.worklist.api import shown_case
from retinaq.services.worklist.pages import with_filters
from retinaq.services.worklist.referrals import count_escalated, recent_hospitals
from retinaq.shared.database.columns import now
from retinaq.shared.triage.care import HospitalTreatment
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.facts import counting_referral

blueprint = APIBlueprint(
    "follow_up_pages",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/static/follow_up",
    enable_openapi=False,
)
blueprint.add_app_template_filter(in_order)
blueprint.add_app_template_filter(name_of, "language_name")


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


@blueprint.get("/batches/<int:batch_id>/slips")
@requires(Permission.UPLOAD)
@blueprint.input(SlipsQuery, location="query", arg_name="query")
def slips(batch_id: int, query: SlipsQuery) -> str:
    shown = shown_slips(batch_id, query)
    return render_template("slips.html", slips=shown, batch_id=batch_id, query=query, languages=_languages())


@blueprint.get("/calls")
@requires(Permission.FOLLOW_UP)
@blueprint.input(CallQuery, location="query", arg_name="query")
def calls(query: CallQuery) -> str:
    with backend().database.read() as connection:
        escalated = count_escalated(connection, *query.conditions(caller()))
    return with_filters("calls.html", page=shown_call_list(query), query=query, today=now().date(), escalated=escalated)


@blueprint.get("/cases/<int:episode_id>/follow-up")
@requires(Permission.FOLLOW_UP)
def follow_up(episode_id: int) -> str:
    case = shown_case(episode_id)
    with backend().database.read() as connection:
        choices = {"hospitals": recent_hospitals(connection, case.site_id), "rules": load_rules(connection)}
    referral = counting_referral(case.referrals)
    treatments = {treatment: treatment.replace("_", " ").capitalize() for treatment in HospitalTreatment}
    return render_template("follow_up.html", case=case, referral=referral, treatments=treatments, **choices)


def _document(episode_id: int, kind: Kind, query: DocumentQuery) -> str:
    document = shown_document(episode_id, kind, query)
    return render_template("document.html", document=document, kind=kind, case_id=episode_id, languages=_languages())


def _languages() -> list[str]:
    with backend().database.read() as connection:
        return wording.languages(connection)
