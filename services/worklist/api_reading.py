"""The API for working through cases."""

from apiflask import APIBlueprint

from retinaq.services.access.audit import record_sight
from retinaq.services.access.guard import Permission, caller, requires
from retinaq.services.web.context import backend
from retinaq.services.worklist import listing
from retinaq.services.worklist.listing import Urgent, Worklist, WorklistQuery

blueprint = APIBlueprint("reading", __name__, url_prefix="/api/v1", tag="Worklist")


@blueprint.get("/worklist")
@requires(Permission.READ)
@blueprint.input(WorklistQuery, location="query", arg_name="query")
@blueprint.output(Worklist)
def worklist(query: WorklistQuery) -> Worklist:
    """Every unreviewed episode, cleared ones too, in triage order."""
    with backend().database.read() as connection:
        page = listing.worklist(connection, caller(), query)
    record_sight("view-worklist", cases=[entry.id for entry in page.items])
    return page


@blueprint.get("/worklist/urgent")
@requires(Permission.READ)
@blueprint.output(Urgent)
def unread_urgent() -> Urgent:
    """How many urgent cases are unread. It is cheap enough to poll."""
    with backend().database.read() as connection:
        return listing.unread_urgent(connection, caller())
