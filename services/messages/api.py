"""The API for destinations and their delivery log."""

from apiflask import APIBlueprint
from flask import request

from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, requires
from retinaq.services.messages import delivery_log, destinations
from retinaq.services.messages.delivery_log import DeliveryPage, DeliveryQuery
from retinaq.services.messages.destinations import (
    AddedDestination,
    Destination,
    DestinationChange,
    Destinations,
    NewDestination,
)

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
