"""Email, SMS and chat for staff: one message for all that waits, with ids, counts and links."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, select

from retinaq.services.messages.channels import send_text
from retinaq.services.messages.parcels import LONGEST_PAUSE, WAITING, Parcel, Withheld, is_due
from retinaq.services.messages.to_programs import page_of
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import Event, batch_arrivals, deliveries

LONGEST_HOLD = timedelta(minutes=10)
"""How long news of a case waits for the rest of its upload."""
QUIET = LONGEST_PAUSE
"""After a message, how long news that is not urgent waits."""

_PRESSING = (Event.CASE_URGENT, Event.REFERRAL_ESCALATED, Event.TEST)
_MOST_EVENTS, _MOST_IDS = 5000, 10
# What is said of one and of several, and the page that lists several. The most pressing comes first.
_WORDS = {
    Event.CASE_URGENT: ("urgent case", "urgent cases", "/worklist?tier=urgent"),
    Event.REFERRAL_ESCALATED: ("urgent patient unreachable", "urgent patients unreachable", "/calls?show=escalated"),
    Event.CASE_OVERDUE: ("case overdue for reading", "cases overdue for reading", "/worklist"),
    Event.REFERRAL_OVERDUE: ("referral overdue", "referrals overdue", "/calls?show=overdue"),
    Event.CASE_DECIDED: ("case decided", "cases decided", "/calls"),
    Event.BATCH_FINISHED: ("batch finished", "batches finished", "/upload"),
    Event.TEST: ("test message", "test messages", "/messages"),
}


def pack(connection: Connection, destination: Row[Any], _first_due: Row[Any]) -> Parcel | Withheld:
    """Once anything is ripe, everything that waits goes with it."""
    moment = now()
    own = select(deliveries, is_due().label("due")).where(WAITING, deliveries.c.subscription_id == destination.id)
    in_order = own.order_by(deliveries.c.event.not_in(_PRESSING), deliveries.c.next_try_at)
    waiting = connection.execute(in_order.limit(_MOST_EVENTS)).all()
    under_way = set(connection.scalars(select(batch_arrivals.c.batch_id).distinct()))
    due = [row for row in waiting if row.due]
    free = [
        row
        for row in due
        if row.event is not Event.CASE_URGENT
        or under_way.isdisjoint(row.data["batches"])
        or abs(moment - row.created_at) > LONGEST_HOLD
    ]
    if not free:
        return Withheld([row.id for row in due], "It waits for the rest of its upload.", moment + timedelta(seconds=1))
    last = destination.last_sent_at
    if last and last <= moment < last + QUIET and not any(row.event in _PRESSING for row in free):
        return Withheld([row.id for row in free], "It waits to go with other news.", last + QUIET)
    return Parcel([row.id for row in waiting], partial(send_text, destination.url, *_worded(waiting, destination.link)))


def _worded(waiting: Sequence[Row[Any]], link: str) -> tuple[str, str]:
    """The title and the text."""
    counts, paragraphs = [], []
    for event, (one, several, listing) in _WORDS.items():
        subjects = {row.data.get("case", row.data.get("batch")): row for row in waiting if row.event is event}
        if not subjects:
            continue
        counts.append(f"{len(subjects)} {one if len(subjects) == 1 else several}")
        ids = [f"no. {subject}" for subject in sorted(filter(None, subjects))]
        shown = ", ".join(ids[:_MOST_IDS] + ["and more"] * (len(ids) > _MOST_IDS))
        page = page_of(next(iter(subjects.values())).data) if len(subjects) == 1 else listing
        paragraphs.append(f"{counts[-1]}{shown and ': '}{shown}\n{link}{page}")
    return f"retinaq: {', '.join(counts)}", "\n\n".join(paragraphs)
