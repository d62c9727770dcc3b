"""The API for reaching patients: slips, letters, referrals and call lists."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from apiflask import APIBlueprint
from sqlalchemy import Row

from retinaq.services.follow_up.call_lists import CallList, CallQuery, call_list
from retinaq.services.follow_up.documents import Document, DocumentQuery, Kind, compose
from retinaq.services.follow_up.papers import Told, record_papers, record_told
from retinaq.services.follow_up.slips import Slips, SlipsQuery, batch_slips
from retinaq.services.http.audit import record_sight, record_sights
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.worklist import marks, referrals
from retinaq.services.worklist.episodes import find_episode
from retinaq.services.worklist.marks import NewRecall, NewStatus, Standing
from retinaq.services.worklist.referrals import Ending, NewCall
from retinaq.shared.errors import DiskFull
from retinaq.shared.triage.facts import Referral

blueprint = APIBlueprint("follow_up", __name__, url_prefix="/api/v1", tag="Follow-up")


def shown_document(episode_id: int, kind: Kind, query: DocumentQuery) -> Document:
    with backend().database.read() as connection:
        episode = find_episode(connection, caller(), episode_id)
        document = compose(connection, caller(), episode, kind, query.language)
    _hand_over([episode], kind)
    return document


def shown_slips(batch_id: int, query: SlipsQuery) -> Slips:
    with backend().database.read() as connection:
        slips, episodes = batch_slips(connection, caller(), batch_id, query)
    _hand_over(episodes, "slip")
    return slips


def _hand_over(episodes: Sequence[Row[Any]], kind: Kind) -> None:
    if not episodes:
        return
    # On a full disk the patient still gets their slip.
    with suppress(DiskFull), backend().database.write(durable=False) as connection:
        record_papers(connection, episodes, kind)
    record_sights(f"view-{kind}", [episode.id for episode in episodes])


def shown_call_list(query: CallQuery) -> CallList:
    with backend().database.read() as connection:
        page = call_list(connection, caller(), query)
    record_sight("view-call-list", cases=[entry.id for entry in page.items])
    return page


@blueprint.get("/cases/<int:episode_id>/slip")
@requires(Permission.UPLOAD)
@blueprint.input(DocumentQuery, location="query", arg_name="query")
@blueprint.output(Document)
def slip(episode_id: int, query: DocumentQuery) -> Document:
    """The words of the patient's slip."""
    return shown_document(episode_id, "slip", query)


@blueprint.get("/cases/<int:episode_id>/letter")
@requires(Permission.READ)
@blueprint.input(DocumentQuery, location="query", arg_name="query")
@blueprint.output(Document)
def letter(episode_id: int, query: DocumentQuery) -> Document:
    """The words and pictures of the referral letter."""
    return shown_document(episode_id, "letter", query)


@blueprint.get("/batches/<int:batch_id>/slips")
@requires(Permission.UPLOAD)
@blueprint.input(SlipsQuery, location="query", arg_name="query")
@blueprint.output(Slips)
def slips(batch_id: int, query: SlipsQuery) -> Slips:
    """The words of the slips of a batch's patients."""
    return shown_slips(batch_id, query)


@blueprint.get("/calls")
@requires(Permission.FOLLOW_UP)
@blueprint.input(CallQuery, location="query", arg_name="query")
@blueprint.output(CallList)
def calls(query: CallQuery) -> CallList:
    """Patients who are referred, overdue, escalated, lost, due for recall, gone, or whose result has changed."""
    return shown_call_list(query)


@blueprint.post("/cases/<int:episode_id>/calls")
@requires(Permission.FOLLOW_UP)
@blueprint.input(NewCall, arg_name="call")
@blueprint.output({}, 204)
def add_call(episode_id: int, call: NewCall) -> None:
    """Note a try at reaching the patient."""
    with backend().database.write() as connection:
        referrals.add_call(connection, caller(), episode_id, call)


@blueprint.post("/cases/<int:episode_id>/told")
@requires(Permission.FOLLOW_UP)
@blueprint.input(Told, arg_name="told")
@blueprint.output({}, 204)
@blueprint.doc(responses={409: "The result has changed again"})
def tell(episode_id: int, told: Told) -> None:
    """Record that the patient knows their changed result, which takes them off that list."""
    with backend().database.write() as connection:
        record_told(connection, caller(), episode_id, told)


@blueprint.patch("/referrals/<int:referral_id>")
@requires(Permission.FOLLOW_UP)
@blueprint.input(Ending, arg_name="ending")
@blueprint.output(Referral)
def end_referral(referral_id: int, ending: Ending) -> Referral:
    """Record a referral's hospital, appointment, attendance, report or outcome, or open it again."""
    with backend().database.write() as connection:
        return referrals.end_referral(connection, caller(), referral_id, ending)


@blueprint.post("/referrals/<int:referral_id>/close-escalation")
@requires(Permission.REVIEW)
@blueprint.input(NewCall, arg_name="reason")
@blueprint.output(Referral)
@blueprint.doc(responses={409: "It is not escalated"})
def close_escalation(referral_id: int, reason: NewCall) -> Referral:
    """Say what was tried for an urgent patient who cannot be reached, and that no more can be done."""
    with backend().database.write() as connection:
        return referrals.end_escalation(connection, caller(), referral_id, reason)


@blueprint.put("/cases/<int:episode_id>/status")
@requires(Permission.FOLLOW_UP)
@blueprint.input(NewStatus, arg_name="new")
@blueprint.output(Standing)
def set_status(episode_id: int, new: NewStatus) -> Standing:
    """Mark the case's patient as dead, moved or opted out, which takes them off the recall list, or as active again."""
    with backend().database.write() as connection:
        return marks.set_status(connection, caller(), episode_id, new)


@blueprint.put("/cases/<int:episode_id>/recall")
@requires(Permission.REVIEW)
@blueprint.input(NewRecall, arg_name="new")
@blueprint.output(Standing)
def set_recall(episode_id: int, new: NewRecall) -> Standing:
    """Give the case's patient a recall interval of their own, counted from this screening."""
    with backend().database.write() as connection:
        return marks.set_recall(connection, caller(), episode_id, new)
