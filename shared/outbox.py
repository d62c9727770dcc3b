"""Putting events into the outbox, in the transaction that causes them. With no destination, nothing is written."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Row, exists, insert, select

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import programme
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import upsert
from retinaq.shared.database.messages import DeliveryState, Event, batch_arrivals, consents, deliveries, subscriptions
from retinaq.shared.database.register import episodes

IN_USE = subscriptions.c.url.is_not(None)
_DESTINATIONS = select(*subscriptions.c["id", "events", "site_id"]).where(IN_USE)
_ANY_DESTINATION = select(exists().where(IN_USE))


def has_destinations(connection: Connection) -> bool:
    return bool(connection.scalar(_ANY_DESTINATION))


def listeners(connection: Connection, event: Event, site_id: int) -> list[int]:
    """The destinations that want this event from this site."""
    return [
        row.id for row in connection.execute(_DESTINATIONS) if event in row.events and row.site_id in (None, site_id)
    ]


def add(
    connection: Connection,
    to: Iterable[int],
    event: Event,
    subject_id: int | None,
    data: Mapping[str, object],
    **columns: object,
) -> None:
    """`data` is sent as it is, so it holds ids, counts and codes alone."""
    for subscription_id in to:
        row = {"subscription_id": subscription_id, "event": event, "subject_id": subject_id, "data": dict(data)}
        connection.execute(insert(deliveries), row | columns | {"key": secrets.token_hex(16)})


def about_case(connection: Connection, episode_id: int) -> dict[str, object]:
    """The data of every event that concerns a case."""
    case = connection.execute(select(episodes).where(episodes.c.id == episode_id)).one()
    batch_ids = connection.scalars(select(jobs.c.batch_id).where(jobs.c.episode_id == episode_id).distinct())
    ids = {"case": case.id, "site": case.site_id, "batches": sorted(batch_ids)}
    return ids | {"tier": case.tier, "state": case.state, "advice": case.advice}


def announce_case(connection: Connection, event: Event, episode: Row[Any], **more: int) -> None:
    if to := listeners(connection, event, episode.site_id):
        add(connection, to, event, episode.id, about_case(connection, episode.id) | more)


def result_is_owed(connection: Connection, episode_id: int) -> None:
    """Queue a message with the case's decision, if its patient ever agreed to one. All else is checked at sending."""
    case = connection.execute(select(episodes).where(episodes.c.id == episode_id)).one()
    to = listeners(connection, Event.PATIENT_RESULT, case.site_id)
    if not (to and case.patient_id and case.decision_id):
        return
    agreed = select(consents.c.id).join(episodes).where(episodes.c.patient_id == case.patient_id, consents.c.given)
    if connection.scalar(agreed.limit(1)):
        add(connection, to, Event.PATIENT_RESULT, case.id, {"case": case.id, "review": case.decision_id})


def last_told(connection: Connection, episode_id: int) -> dict[str, Any]:
    """The data of the last result that was sent to the case's patient, among them its `advice`."""
    sent = select(deliveries.c.data).where(
        deliveries.c.subject_id == episode_id,
        deliveries.c.event == Event.PATIENT_RESULT,
        deliveries.c.state == DeliveryState.SENT,
    )
    return connection.scalar(sent.order_by(deliveries.c.tried_at.desc(), deliveries.c.id.desc()).limit(1)) or {}


def note_told_by_laptop(connection: Connection, episode: Row[Any], advice: str) -> None:
    """A laptop with a gateway of its own sent this before its first push, so the centre does not send it again."""
    if not last_told(connection, episode.id):
        to, data = listeners(connection, Event.PATIENT_RESULT, episode.site_id), {"case": episode.id, "advice": advice}
        sent = {"state": DeliveryState.SENT, "tried_at": now(), "note": "A laptop sent it, before its first push."}
        add(connection, to, Event.PATIENT_RESULT, episode.id, data, **sent)


def note_arrivals(connection: Connection, batch_ids: Iterable[int]) -> None:
    """These batches have new work, so each owes a `batch.finished` once it has none."""
    rows = [{"batch_id": batch_id} for batch_id in set(batch_ids)]
    if rows and has_destinations(connection):
        connection.execute(insert(batch_arrivals), rows)


def leave_patients_to_centre(connection: Connection) -> None:
    """This installation pushes to a centre. From now on only the centre writes to patients, so none is told twice."""
    pushed, unmarked = {"first_pushed_at": now()}, programme.c.first_pushed_at.is_(None)
    marking = upsert(connection, programme).values(id=1, **pushed)
    connection.execute(marking.on_conflict_do_update(index_elements=["id"], set_=pushed, where=unmarked))


def has_a_centre(connection: Connection) -> bool:
    return connection.scalar(select(programme.c.first_pushed_at)) is not None
