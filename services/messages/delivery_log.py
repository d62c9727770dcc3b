"""Reading what was sent and what waits, and sending again what was given up."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select, update

from retinaq.services.http import audit
from retinaq.services.http.fields import Query, RowId
from retinaq.services.messages.destinations import FOR_PATIENTS, find_destination
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import DeliveryState, Event, deliveries, subscriptions
from retinaq.shared.refusal import Conflict, NotFound

_LOG = (
    select(deliveries, subscriptions.c.name.label("destination")).join(subscriptions).order_by(deliveries.c.id.desc())
)


class DeliveryQuery(Query):
    subscription: RowId | None = None
    state: DeliveryState | None = None
    cursor: RowId | None = None
    limit: int = Field(100, ge=1, le=1000)


class Delivery(BaseModel):
    id: int
    subscription_id: int
    destination: str
    event: Event
    data: dict[str, Any]
    created_at: datetime
    state: DeliveryState
    attempts: int
    tried_at: datetime | None
    note: str = Field(description="Why it waits, was dropped or failed")


class DeliveryPage(BaseModel):
    items: list[Delivery]
    next: int | None


def read_log(connection: Connection, query: DeliveryQuery) -> DeliveryPage:
    """The newest first."""
    wanted = {deliveries.c.subscription_id: query.subscription, deliveries.c.state: query.state}
    listed = _LOG.where(*(column == value for column, value in wanted.items() if value))
    if query.cursor:
        listed = listed.where(deliveries.c.id < query.cursor)
    rows = connection.execute(listed.limit(query.limit + 1)).all()
    items = [Delivery(**row._asdict()) for row in rows[: query.limit]]
    return DeliveryPage(items=items, next=items[-1].id if len(rows) > query.limit else None)


def to_patient_of(connection: Connection, episode_id: int) -> list[Delivery]:
    theirs = _LOG.where(deliveries.c.subject_id == episode_id, deliveries.c.event.in_(FOR_PATIENTS))
    return [Delivery(**row._asdict()) for row in connection.execute(theirs)]


def retry(connection: Connection, delivery_id: int) -> None:
    this = deliveries.c.id == delivery_id
    delivery = connection.execute(select(deliveries).where(this).with_for_update()).first()
    if delivery is None:
        raise NotFound("There is no such delivery.")
    find_destination(connection, delivery.subscription_id)
    if delivery.state in (DeliveryState.SENT, DeliveryState.DROPPED):
        raise Conflict(f"This message has been {delivery.state}.")
    connection.execute(update(deliveries).where(this).values(state=DeliveryState.WAITING, next_try_at=now()))
    audit.record(connection, "retry-delivery", detail={"delivery": delivery_id})
