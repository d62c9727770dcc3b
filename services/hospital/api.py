"""The API for cameras that send by DICOM, for reports to a PACS, and for an EMR's feed."""

from apiflask import APIBlueprint

from retinaq.services.hospital import senders
from retinaq.services.hospital.feed import ChangePage, ChangeQuery, read_changes
from retinaq.services.hospital.senders import NewSender, Sender, Senders
from retinaq.services.http.audit import record_sight
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.messages.pacs.queueing import Queued, queue_on_request
from retinaq.services.programme.exports.fhir import load_naming
from retinaq.shared.changes import place_changes

blueprint = APIBlueprint("hospital", __name__, url_prefix="/api/v1", tag="Hospital systems")


@blueprint.get("/dicom-senders")
@requires(Permission.ADMINISTER)
@blueprint.output(Senders)
def dicom_senders() -> Senders:
    """The cameras that may send photographs by DICOM."""
    with backend().database.read() as connection:
        return Senders(items=senders.list_senders(connection))


@blueprint.post("/dicom-senders")
@requires(Permission.ADMINISTER)
@blueprint.input(NewSender, arg_name="new")
@blueprint.output(Sender, 201)
@blueprint.doc(responses={409: "The title is registered for another site or address"})
def add_dicom_sender(new: NewSender) -> Sender:
    """Let a calling AE title store into a site."""
    with backend().database.write() as connection:
        return senders.add_sender(connection, new)


@blueprint.delete("/dicom-senders/<int:sender_id>")
@requires(Permission.ADMINISTER)
@blueprint.output({}, 204)
def remove_dicom_sender(sender_id: int) -> None:
    """Take nothing more from a sender."""
    with backend().database.write() as connection:
        senders.remove_sender(connection, sender_id)


@blueprint.post("/cases/<int:episode_id>/pacs")
@requires(Permission.READ)
@blueprint.output(Queued)
@blueprint.doc(responses={409: "The site has no PACS, or the case has no report that could be filed"})
def send_to_pacs(episode_id: int) -> Queued:
    """Send the report of a case that was decided before its site's PACS was added. Later ones go by themselves."""
    with backend().database.write() as connection:
        return queue_on_request(connection, caller(), episode_id)


@blueprint.get("/exports/changes")
@requires(Permission.EXPORT)
@blueprint.input(ChangeQuery, location="query", arg_name="query")
@blueprint.output(ChangePage)
@blueprint.doc(responses={409: "The cursor is from another database, or from before a restore"})
def changes(query: ChangeQuery) -> ChangePage:
    """The cases that have changed, moved or ended since a cursor, as rows and as a FHIR transaction."""
    database = backend().database
    naming = load_naming(database)
    place_changes(database)
    with database.read() as connection:
        page = read_changes(connection, caller(), query, naming)
    if page.items:
        record_sight(
            "export", site_id=query.site, file="changes", cases=[item.case for item in page.items if item.case]
        )
    return page
