"""The API for destinations and their delivery log, and for patients' consent."""

from typing import Any

from apiflask import APIBlueprint
from flask import request
from sqlalchemy import Row

from retinaq.services.http.audit import record_sight
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.messages import delivery_log, destinations
from retinaq.services.messages.consent import Consent, NewConsent, consent_of, record_consent
from retinaq.services.messages.delivery_log import DeliveryPage, DeliveryQuery
from retinaq.services.messages.destinations import (
    AddedDestination,
    Destination,
    DestinationChange,
    Destinations,
    NewDestination,
)
from retinaq.services.worklist.episodes import find_episode

blueprint = APIBlueprint("messages", __name__, url_prefix="/api/v1", tag="Messages")


@blueprint.get("/subscriptions")
@requires(Permission.ADMINISTER)
@blueprint.output(Destinations)
def subscriptions() -> Destinations:
    """The destinations of messages."""
    with backend().database.read() as connection:
        return Destinations(items=destinations.list_destinations(connection))


@blueprint.post("/subscriptions")
@requires(Permission.ADMINISTER)
@blueprint.input(NewDestination, arg_name="new")
@blueprint.output(AddedDestination, 201)
def subscribe(new: NewDestination) -> AddedDestination:
    """Add a destination."""
    row = destinations.checked(new, request.url_root)
    with backend().database.write() as connection:
        return destinations.add_destination(connection, row)


@blueprint.patch("/subscriptions/<int:subscription_id>")
@requires(Permission.ADMINISTER)
@blueprint.input(DestinationChange, arg_name="change")
@blueprint.output(Destination)
def change_subscription(subscription_id: int, change: DestinationChange) -> Destination:
    """Pause a destination, or let it go on."""
    with backend().database.write() as connection:
        return destinations.change_destination(connection, subscription_id, change)


@blueprint.delete("/subscriptions/<int:subscription_id>")
@requires(Permission.ADMINISTER)
@blueprint.output({}, 204)
def unsubscribe(subscription_id: int) -> None:
    """Remove a destination, and drop what waits for it."""
    with backend().database.write() as connection:
        destinations.remove_destination(connection, subscription_id)


@blueprint.post("/subscriptions/<int:subscription_id>/test")
@requires(Permission.ADMINISTER)
@blueprint.output({}, 204)
def send_test(subscription_id: int) -> None:
    """Queue a `test` event for a destination."""
    with backend().database.write() as connection:
        destinations.send_test(connection, subscription_id)


@blueprint.get("/deliveries")
@requires(Permission.ADMINISTER)
@blueprint.input(DeliveryQuery, location="query", arg_name="query")
@blueprint.output(DeliveryPage)
def deliveries(query: DeliveryQuery) -> DeliveryPage:
    """The delivery log, the newest first."""
    with backend().database.read() as connection:
        return delivery_log.read_log(connection, query)


@blueprint.post("/deliveries/<int:delivery_id>/retry")
@requires(Permission.ADMINISTER)
@blueprint.output({}, 204)
@blueprint.doc(responses={409: "It has been sent or dropped"})
def retry_delivery(delivery_id: int) -> None:
    """Try a waiting or failed message now."""
    with backend().database.write() as connection:
        delivery_log.retry(connection, delivery_id)


def shown_consent(episode_id: int) -> tuple[Row[Any], Consent]:
    with backend().database.read() as connection:
        case = find_episode(connection, caller(), episode_id)
        found = consent_of(connection, case)
    record_sight("view-consent", episode_id=case.id, site_id=case.site_id)
    return case, found


@blueprint.get("/cases/<int:episode_id>/consent")
@requires(Permission.FOLLOW_UP)
@blueprint.output(Consent)
def consent(episode_id: int) -> Consent:
    """Whether the case's patient has agreed to messages."""
    return shown_consent(episode_id)[1]


@blueprint.post("/cases/<int:episode_id>/consent")
@requires(Permission.FOLLOW_UP)
@blueprint.input(NewConsent, arg_name="new")
@blueprint.output(Consent)
@blueprint.doc(responses={409: "The register has no valid number, or another one"})
def give_consent(episode_id: int, new: NewConsent) -> Consent:
    """Record the patient's yes or no to messages."""
    with backend().database.write() as connection:
        return record_consent(connection, caller(), episode_id, new)
