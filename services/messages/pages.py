"""The administrator's page of destinations and their delivery log, and each patient's page of consent."""

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.access.accounts import named_sites
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.messages.api import shown_consent
from retinaq.services.messages.delivery_log import DeliveryQuery, read_log, to_patient_of
from retinaq.services.messages.destinations import OFFERED, list_destinations
from retinaq.shared.database.messages import DeliveryState

blueprint = APIBlueprint("messages_pages", __name__, template_folder="templates", enable_openapi=False)


@blueprint.get("/messages")
@requires(Permission.ADMINISTER)
@blueprint.input(DeliveryQuery, location="query", arg_name="query")
def messages(query: DeliveryQuery) -> str:
    with backend().database.read() as connection:
        return render_template(
            "messages.html",
            destinations=list_destinations(connection),
            page=read_log(connection, query),
            query=query,
            sites=named_sites(connection, caller()),
            offered=OFFERED,
            states=DeliveryState,
        )


@blueprint.get("/cases/<int:episode_id>/messages")
@requires(Permission.FOLLOW_UP)
def patients_messages(episode_id: int) -> str:
    case, consent = shown_consent(episode_id)
    with backend().database.read() as connection:
        deliveries = to_patient_of(connection, episode_id)
    return render_template("patient_messages.html", case=case, consent=consent, deliveries=deliveries)
