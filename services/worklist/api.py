"""The API for working through cases."""

from apiflask import APIBlueprint
from flask import Response
from pydantic import BaseModel, Field

from retinaq.services.http.audit import record_sight
from retinaq.services.http.context import backend
from retinaq.services.http.fields import Line, Query
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.worklist import claims, linking, listing, pictures, review
from retinaq.services.worklist.case import Case, load_case
from retinaq.services.worklist.claims import NextCase, NextQuery
from retinaq.services.worklist.listing import Filter, Urgent, Worklist, WorklistQuery
from retinaq.services.worklist.review import AbsentEyes, Eyes, NewReview, Reviewed
from retinaq.shared.domain import Picture, Tier
from retinaq.shared.triage.reading import Action

blueprint = APIBlueprint("reading", __name__, url_prefix="/api/v1", tag="Worklist")

_PICTURE_NAMES = ", ".join(f'"{name}"' for name in (*Picture, "original"))


class Counts(BaseModel):
    counts: dict[Tier, int]


class Recommendation(BaseModel):
    action: Action


class ClaimQuery(Query):
    version: Line | None = Field(None, description="The case's `version`. If it has changed, nothing is claimed.")


def shown_worklist(query: WorklistQuery) -> Worklist:
    with backend().database.read() as connection:
        page = listing.worklist(connection, caller(), query)
    record_sight("view-worklist", cases=[entry.id for entry in page.items])
    return page


def shown_case(episode_id: int) -> Case:
    with backend().database.read() as connection:
        case = load_case(connection, caller(), episode_id)
    record_sight("view-case", episode_id=case.id, site_id=case.site_id)
    return case


@blueprint.get("/worklist")
@requires(Permission.READ)
@blueprint.input(WorklistQuery, location="query", arg_name="query")
@blueprint.output(Worklist)
def worklist(query: WorklistQuery) -> Worklist:
    """Every unreviewed episode, cleared ones too, in triage order."""
    return shown_worklist(query)


@blueprint.get("/worklist/counts")
@requires(Permission.READ)
@blueprint.input(Filter, location="query", arg_name="query")
@blueprint.output(Counts)
def counts(query: Filter) -> Counts:
    """How many episodes each tier holds."""
    with backend().database.read() as connection:
        return Counts(counts=listing.count_by_tier(connection, caller(), query))


@blueprint.get("/worklist/urgent")
@requires(Permission.READ)
@blueprint.output(Urgent)
def unread_urgent() -> Urgent:
    """How many urgent cases are unread. It is cheap enough to poll."""
    with backend().database.read() as connection:
        return listing.unread_urgent(connection, caller())


@blueprint.get("/worklist/next")
@requires(Permission.REVIEW)
@blueprint.input(NextQuery, location="query", arg_name="query")
@blueprint.output(NextCase)
def peek_next(query: NextQuery) -> NextCase:
    """Which case you would be given next."""
    with backend().database.read() as connection:
        return claims.peek_next(connection, caller(), query)


@blueprint.post("/worklist/next")
@requires(Permission.REVIEW)
@blueprint.input(NextQuery, location="query", arg_name="query")
@blueprint.output(NextCase)
def claim_next(query: NextQuery) -> NextCase:
    """Claim the most urgent case that is free and that you may read."""
    with backend().database.write(durable=False) as connection:
        return claims.claim_next(connection, caller(), query)


@blueprint.get("/cases/<int:episode_id>")
@requires(Permission.READ)
@blueprint.output(Case)
def case(episode_id: int) -> Case:
    """One episode: its photographs, the model's evidence, its reviews and the patient's other screenings."""
    return shown_case(episode_id)


@blueprint.put("/cases/<int:episode_id>/claim")
@requires(Permission.REVIEW)
@blueprint.input(ClaimQuery, location="query", arg_name="query")
@blueprint.output({}, 204)
@blueprint.doc(responses={409: "It has changed, someone else has it, or you have already read it"})
def claim(episode_id: int, query: ClaimQuery) -> None:
    """Claim a case, or renew your claim."""
    with backend().database.write(durable=False) as connection:
        if query.version:
            review.claim_as_seen(connection, caller(), episode_id, query.version)
        else:
            claims.claim(connection, caller(), episode_id)


@blueprint.delete("/cases/<int:episode_id>/claim")
@requires(Permission.REVIEW)
@blueprint.output({}, 204)
def release(episode_id: int) -> None:
    """Give up your claim, if you have it."""
    with backend().database.write(durable=False) as connection:
        claims.release(connection, caller(), episode_id)


@blueprint.post("/cases/<int:episode_id>/recommendation")
@requires(Permission.REVIEW)
@blueprint.input(Eyes, arg_name="eyes")
@blueprint.output(Recommendation)
def recommendation(episode_id: int, eyes: Eyes) -> Recommendation:
    """The referral that these findings would call for. Nothing is saved."""
    with backend().database.read() as connection:
        return Recommendation(action=review.recommendation(connection, caller(), episode_id, eyes))


@blueprint.post("/cases/<int:episode_id>/reviews")
@requires(Permission.REVIEW)
@blueprint.input(NewReview, arg_name="new")
@blueprint.output(Reviewed, 201)
@blueprint.doc(responses={409: "The case has changed, someone else has it, or you have already read it"})
def add_review(episode_id: int, new: NewReview) -> Reviewed:
    """Read a case: for the first time, as the second reader, as arbitrator, or to amend a decision."""
    with backend().database.write() as connection:
        return review.add_review(connection, caller(), episode_id, new)


@blueprint.put("/cases/<int:episode_id>/absent")
@requires(Permission.CORRECT)
@blueprint.input(AbsentEyes, arg_name="absent")
@blueprint.output({}, 204)
def record_absent(episode_id: int, absent: AbsentEyes) -> None:
    """Say which eyes the patient does not have, so that the other decides."""
    with backend().database.write() as connection:
        review.record_absent(connection, caller(), episode_id, absent)


@blueprint.put("/cases/<int:episode_id>/programme-id")
@requires(Permission.CORRECT)
@blueprint.input(linking.NewProgrammeId, arg_name="new")
@blueprint.output({}, 204)
def set_programme_id(episode_id: int, new: linking.NewProgrammeId) -> None:
    """Give the case's patient a programme-wide ID, put it right, or take it away."""
    with backend().database.write() as connection:
        linking.set_programme_id(connection, caller(), episode_id, new)


@blueprint.post("/cases/<int:episode_id>/link")
@requires(Permission.CORRECT)
@blueprint.input(linking.OnePerson, arg_name="seen")
@blueprint.output({}, 204)
@blueprint.doc(responses={409: "The link is not in doubt, or these are not its records"})
def confirm_link(episode_id: int, seen: linking.OnePerson) -> None:
    """Say that the records with this patient's programme-wide ID are one person's, though their particulars differ."""
    with backend().database.write() as connection:
        linking.confirm_one_person(connection, caller(), episode_id, seen)


@blueprint.get(f"/photographs/<int:job_id>/<any({_PICTURE_NAMES}):name>")
@requires(Permission.READ)
def picture(job_id: int, name: str) -> Response:
    """A photograph's `thumbnail.jpg`, `preview.jpg` or `overlay.png`, or its `original` as JPEG or PNG."""
    with backend().database.read() as connection:
        photograph = pictures.find_photograph(connection, caller(), job_id)
    if name == "original":
        data, kind = pictures.viewable_original(backend().store, photograph)
    else:
        data, kind = pictures.kept_picture(backend().store, photograph, Picture(name))
    if name in ("original", Picture.PREVIEW):
        record_sight("view-photograph", episode_id=photograph.episode_id, site_id=photograph.site_id, job=job_id)
    # The browser keeps it just long enough for the next case to be loaded ahead, and only for this session.
    return Response(
        data, mimetype=kind, headers={"Cache-Control": "private, max-age=600", "Vary": "Cookie, Authorization"}
    )
