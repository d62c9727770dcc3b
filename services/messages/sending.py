"""Emptying one destination's outbox, at least once: a delivery is marked only after the destination has taken it.

No transaction is open while a message is on its way, so a slow destination holds up nothing but itself.
"""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, select, update

from retinaq.services.messages import to_patients, to_programs, to_staff
from retinaq.services.messages.channels import TIMEOUT_SECONDS, Undelivered
from retinaq.services.messages.pacs import filing
from retinaq.services.messages.parcels import LONGEST_PAUSE, WAITING, Parcel, Withheld, is_due
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database
from retinaq.shared.database.messages import Audience, DeliveryState, Event, deliveries, subscriptions
from retinaq.shared.errors import Outage
from retinaq.shared.outbox import IN_USE
from retinaq.shared.runtime.backend import Backend

log = logging.getLogger(__name__)

GIVE_UP_AFTER = timedelta(days=7)
_FEWEST_TRIES = 10  # a laptop that was off for a week has not tried yet
_SHORTEST_PAUSE = timedelta(seconds=2)
_LEASE = timedelta(seconds=2 * TIMEOUT_SECONDS)
_ACTIVE = IN_USE & ~subscriptions.c.paused
type _Packer = Callable[[Connection, Row[Any], Row[Any]], Parcel | Withheld]


def with_work(connection: Connection) -> Sequence[int]:
    """The destinations that have something due, and to which nobody is sending."""
    due = exists().where(deliveries.c.subscription_id == subscriptions.c.id, is_due())
    return connection.scalars(select(subscriptions.c.id).where(_ACTIVE, _is_free(), due)).all()


def release_all(connection: Connection) -> None:
    """For a courier that starts, so that it need not wait out the leases of one that was killed."""
    connection.execute(update(subscriptions).values(lease_until=None))


def send_due(backend: Backend, subscription_id: int) -> None:
    """Send until nothing is due or a message fails, unless another courier is doing so."""
    database = backend.database
    leasing = update(subscriptions).where(subscriptions.c.id == subscription_id)
    with database.write(durable=False) as connection:
        if not connection.execute(leasing.where(_is_free()).values(lease_until=now() + _LEASE)).rowcount:
            return
    try:
        while _send_next(backend, subscription_id):
            with database.write(durable=False) as connection:
                connection.execute(leasing.values(lease_until=now() + _LEASE))
    finally:
        with database.write(durable=False) as connection:
            connection.execute(leasing.values(lease_until=None))


def _is_free() -> ColumnElement[bool]:
    moment, until = now(), subscriptions.c.lease_until
    return until.is_(None) | ~until.between(moment, moment + 2 * _LEASE)


def _packer(backend: Backend, audience: Audience) -> _Packer:
    packers: dict[Audience, _Packer] = {
        Audience.PROGRAM: to_programs.pack,
        Audience.STAFF: to_staff.pack,
        Audience.PATIENTS: to_patients.pack,
        Audience.PACS: partial(filing.pack, backend),
    }
    return packers[audience]


def _send_next(backend: Backend, subscription_id: int) -> bool:
    """Returns whether to go on. What has failed least goes first, so one refused message does not block the rest."""
    database, began, this = backend.database, now(), subscriptions.c.id == subscription_id
    due = select(deliveries).where(deliveries.c.subscription_id == subscription_id, is_due())
    in_order = due.order_by(deliveries.c.attempts, deliveries.c.event != Event.CASE_URGENT, deliveries.c.id)
    with database.read() as connection:
        destination = connection.execute(select(subscriptions).where(this, _ACTIVE)).first()
        first = connection.execute(in_order.limit(1)).first()
    if destination is None or first is None:
        return False
    ids: Sequence[int] = [first.id]
    try:
        with database.read() as connection:
            packed = _packer(backend, destination.audience)(connection, destination, first)
        ids = packed.ids
        if isinstance(packed, Withheld):
            _withhold(database, packed)
            return True
        packed.send()
    except Outage:
        raise
    except Exception as error:
        if not isinstance(error, Undelivered):
            log.exception("a message could not be sent", extra={"delivery": first.id})
        _fail(database, first, ids, str(error) if isinstance(error, Undelivered) else "An error of our own.", began)
        return False
    with database.write() as connection:
        sent = update(deliveries).where(deliveries.c.id.in_(ids))
        connection.execute(sent.values(state=DeliveryState.SENT, note="", **_one_more_try()))
        connection.execute(update(subscriptions).where(this).values(last_sent_at=now()))
        if packed.record:
            packed.record(connection)
    return True


def _withhold(database: Database, withheld: Withheld) -> None:
    change = {"next_try_at": withheld.until} if withheld.until else {"state": DeliveryState.DROPPED}
    with database.write(durable=False) as connection:
        which = update(deliveries).where(deliveries.c.id.in_(withheld.ids), WAITING)
        connection.execute(which.values(note=withheld.reason, **change))


def _fail(database: Database, first: Row[Any], ids: Sequence[int], reason: str, began: datetime) -> None:
    """Pause for a twentieth of the message's age. So does all else that was due: the destination is likely down."""
    tried, own = deliveries.c.id.in_(ids), deliveries.c.subscription_id == first.subscription_id
    again = now() + min(max((now() - first.created_at) / 20, _SHORTEST_PAUSE), LONGEST_PAUSE)
    hopeless = (deliveries.c.created_at < now() - GIVE_UP_AFTER) & (deliveries.c.attempts >= _FEWEST_TRIES)
    with database.write(durable=False) as connection:
        waiting = update(deliveries).where(WAITING, own)
        connection.execute(waiting.where(tried).values(note=reason, next_try_at=again, **_one_more_try()))
        connection.execute(waiting.where(tried, hopeless).values(state=DeliveryState.FAILED))
        connection.execute(waiting.where(deliveries.c.next_try_at <= began).values(next_try_at=again))


def _one_more_try() -> dict[str, object]:
    return {"attempts": deliveries.c.attempts + 1, "tried_at": now()}
