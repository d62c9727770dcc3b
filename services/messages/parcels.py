"""What is to become of some waiting deliveries: one message, a wait, or nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection

from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import DeliveryState, deliveries

LONGEST_PAUSE = timedelta(minutes=5)
WAITING = deliveries.c.state == DeliveryState.WAITING


@dataclass(frozen=True)
class Parcel:
    ids: Sequence[int]
    send: Callable[[], None]
    """Raises `Undelivered`."""
    record: Callable[[Connection], None] | None = None
    """What else to write once it is sent."""


@dataclass(frozen=True)
class Withheld:
    ids: Sequence[int]
    reason: str
    until: datetime | None = None
    """Without it they are dropped."""


def is_due() -> ColumnElement[bool]:
    """A time further ahead than any pause was told by a wrong clock."""
    moment = now()
    return WAITING & ~deliveries.c.next_try_at.between(moment, moment + 2 * LONGEST_PAUSE)
