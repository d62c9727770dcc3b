"""The places that an administrator has named. Nothing is sent anywhere else."""

import base64
import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, HttpUrl, StringConstraints, ValidationError
from sqlalchemy import ColumnElement, Connection, Row, func, insert, select, update

from retinaq.services.http import audit
from retinaq.services.http.fields import BLANK_IS_NONE, Body, Line, RowId
from retinaq.services.messages.channels import apprise_service
from retinaq.services.messages.pacs.address import SCHEME, Address
from retinaq.services.messages.parcels import WAITING
from retinaq.services.messages.to_patients import PHONE
from retinaq.shared import outbox
from retinaq.shared.changes import feed_state
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import Audience, DeliveryState, Event, deliveries, subscriptions
from retinaq.shared.database.register import sites
from retinaq.shared.domain import Status
from retinaq.shared.refusal import Conflict, NotFound, Refusal

OFFERED = {
    Event.CASE_URGENT: "A case becomes urgent",
    Event.CASE_OVERDUE: "A case is not read in time",
    Event.CASE_DECIDED: "A clinician decides a case",
    Event.REFERRAL_OVERDUE: "A referral is overdue",
    Event.REFERRAL_ESCALATED: "A patient who must go at once cannot be reached",
    Event.BATCH_FINISHED: "A batch is finished",
    Event.PATIENT_RESULT: "To the patient: their result, or a changed one",
    Event.PATIENT_RECALL: "To the patient: they are due for screening",
}
FOR_PATIENTS = (Event.PATIENT_RESULT, Event.PATIENT_RECALL)
_ANY_NUMBER = "12025550100"  # reserved for fiction; it only shows whether a gateway's URL is well formed

_Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00-\x1f]*$")]


class NewDestination(Body):
    url: _Url = Field(
        description="`http(s)://` for a signed webhook, `dicom://` for a PACS, or an Apprise URL for email, SMS or chat"
    )
    events: list[Event]
    name: Annotated[Line | None, BLANK_IS_NONE] = None
    site_id: Annotated[RowId | None, BLANK_IS_NONE] = Field(None, description="Without it, every site")
    link: Annotated[HttpUrl | None, BLANK_IS_NONE] = Field(
        None, description="This server's address, for the links in messages. Without it, the one that you called."
    )


class DestinationChange(Body):
    paused: bool = Field(description="While it is paused, its messages wait")


class Destination(BaseModel):
    id: int
    name: str
    address: str = Field(description="The URL, without what may be secret")
    audience: Audience
    events: list[Event]
    site_id: int | None
    link: str
    paused: bool
    created_at: datetime
    last_sent_at: datetime | None
    waiting: int = Field(description="How many events have yet to be sent")
    trouble: str | None = Field(description="Why the last of those that was tried did not get through")


class AddedDestination(Destination):
    secret: str | None = Field(description="Verifies a webhook's signatures. No other call shows it.")
    summary: str


class Destinations(BaseModel):
    items: list[Destination]


def list_destinations(connection: Connection, *which: ColumnElement[bool]) -> list[Destination]:
    own = (deliveries.c.subscription_id == subscriptions.c.id) & WAITING
    waiting = select(func.count()).where(own).scalar_subquery()
    failing = select(deliveries.c.note).where(own, deliveries.c.attempts > 0)
    trouble = failing.order_by(deliveries.c.tried_at.desc()).limit(1).scalar_subquery()
    listed = select(subscriptions, waiting.label("waiting"), trouble.label("trouble")).where(outbox.IN_USE, *which)
    return [Destination(**row._asdict()) for row in connection.execute(listed.order_by(subscriptions.c.id))]


def checked(new: NewDestination, own_address: str) -> dict[str, Any]:
    """The row of a new destination. Loading Apprise takes a moment, so this is done before the transaction."""
    if Event.CASE_REPORT in new.events and "://" not in new.url:
        new = new.model_copy(update={"url": SCHEME + new.url})
    audience, address = _read_url(new.url)
    events = [event for event in Event if event in new.events]
    if not events:
        raise Refusal("Choose at least one event.")
    if Event.TEST in events:
        raise Refusal("A test is sent on request, and cannot be subscribed to.")
    if (audience is Audience.PACS or Event.CASE_REPORT in events) and (audience, events) != (
        Audience.PACS,
        [Event.CASE_REPORT],
    ):
        raise Refusal(
            f"A PACS, at {SCHEME}TITLE@host:port, takes only {Event.CASE_REPORT}. Add it on the Hospital page."
        )
    if unfit := [event for event in events if (event in FOR_PATIENTS) != (audience is Audience.PATIENTS)]:
        raise Refusal(
            f"This destination cannot be sent {', '.join(unfit)}. "
            f"An Apprise URL with {PHONE} in it takes the patients' messages, and nothing else."
        )
    link = str(new.link or own_address).rstrip("/")
    row = {"url": new.url, "address": address, "audience": audience, "events": events, "site_id": new.site_id}
    return row | {"name": new.name or address, "link": link}


def add_destination(connection: Connection, row: dict[str, Any]) -> AddedDestination:
    """The same destination, added again, is the one that is there: a second click must not double every message."""
    if row["site_id"] and not connection.scalar(select(sites.c.id).where(sites.c.id == row["site_id"])):
        raise Refusal("There is no such site.")
    others = connection.execute(select(subscriptions).where(outbox.IN_USE)).all()
    same = (one for one in others if all(getattr(one, key) == row[key] for key in ("url", "events", "site_id")))
    stored = next(same, None)
    if stored is None:
        if row["audience"] is Audience.PATIENTS:
            _require_one_gateway(connection, row, others)
        secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        signed = {"secret": secret if row["audience"] is Audience.PROGRAM else None}
        if row["audience"] is Audience.PACS:
            stored = _add_pacs(connection, row)
        else:
            stored = connection.execute(insert(subscriptions).returning(subscriptions), row | signed).one()
        unfinished = select(jobs.c.batch_id).where(jobs.c.status.in_([Status.QUEUED, Status.RUNNING])).distinct()
        outbox.note_arrivals(connection, connection.scalars(unfinished).all())
        _record(connection, "add-destination", stored, address=stored.address, events=stored.events)
    summary = f"{stored.name} is added."
    if stored.secret:
        summary += f" Copy its signing secret now, since it is not shown again: {stored.secret}"
    return AddedDestination(**dict(_shown(connection, stored.id)), secret=stored.secret, summary=summary)


def change_destination(connection: Connection, subscription_id: int, change: DestinationChange) -> Destination:
    destination = find_destination(connection, subscription_id)
    connection.execute(update(subscriptions).where(subscriptions.c.id == subscription_id).values(paused=change.paused))
    _record(connection, "change-destination", destination, paused=change.paused)
    return _shown(connection, subscription_id)


def remove_destination(connection: Connection, subscription_id: int) -> None:
    """Its URL and its secret are forgotten, and its log stays."""
    _record(connection, "remove-destination", find_destination(connection, subscription_id))
    connection.execute(update(subscriptions).where(subscriptions.c.id == subscription_id).values(url=None, secret=None))
    unsent = update(deliveries).where(deliveries.c.subscription_id == subscription_id, WAITING)
    connection.execute(unsent.values(state=DeliveryState.DROPPED, note="The destination was removed."))


def pause_gateways(connection: Connection) -> int:
    """For a restored copy: the original may still run, and a patient or a PACS hears from one. Returns how many."""
    gateways = update(subscriptions).where(
        outbox.IN_USE, subscriptions.c.audience.in_([Audience.PATIENTS, Audience.PACS])
    )
    return connection.execute(gateways.values(paused=True)).rowcount


def send_test(connection: Connection, subscription_id: int) -> None:
    """What else waits is tried at once too, since a test is what one sends after a repair."""
    if find_destination(connection, subscription_id).audience is Audience.PATIENTS:
        raise Conflict(
            "A gateway writes only to patients who have agreed. Try it on a made-up patient with your number."
        )
    unsent = update(deliveries).where(deliveries.c.subscription_id == subscription_id, WAITING)
    connection.execute(unsent.values(next_try_at=now()))
    outbox.add(connection, [subscription_id], Event.TEST, None, {})


def find_destination(connection: Connection, subscription_id: int) -> Row[Any]:
    found = connection.execute(
        select(subscriptions).where(subscriptions.c.id == subscription_id, outbox.IN_USE)
    ).first()
    if found is None:
        raise NotFound("There is no such destination.")
    return found


def _add_pacs(connection: Connection, new: dict[str, Any]) -> Row[Any]:
    """One that was removed, and comes back under its title, may hold reports that have gone stale: it catches up."""
    title = Address.of(new["url"]).title
    known = select(subscriptions).where(subscriptions.c.audience == Audience.PACS).order_by(subscriptions.c.id.desc())
    namesakes = [one for one in connection.execute(known) if Address.of(one.address).title == title]
    for other in namesakes:
        if other.url and Address.of(other.url) == Address.of(new["url"]) and _share_a_site(other, new):
            raise Conflict(f"{other.name} gets these reports already. Remove it first.")
    if former := next((one for one in namesakes if not one.url and one.site_id == new["site_id"]), None):
        reviving = update(subscriptions).where(subscriptions.c.id == former.id).returning(subscriptions)
        return connection.execute(reviving.values(new | {"paused": False, "change_position": 0})).one()
    feed = feed_state(connection)
    start = {"change_position": feed.last_position if feed else 0}
    return connection.execute(insert(subscriptions).returning(subscriptions), new | start).one()


def _share_a_site(other: Row[Any], new: dict[str, Any]) -> bool:
    return None in (other.site_id, new["site_id"]) or other.site_id == new["site_id"]


def _require_one_gateway(connection: Connection, new: dict[str, Any], others: Sequence[Row[Any]]) -> None:
    """Or a patient would be told twice."""
    if outbox.has_a_centre(connection):
        raise Conflict("This installation pushes to a centre. Add the patients' gateway there.")
    for other in others:
        if _share_a_site(other, new) and set(other.events) & set(new["events"]):
            raise Conflict(f"{other.name} sends these messages to these patients already. Remove it first.")


def _read_url(url: str) -> tuple[Audience, str]:
    """Whom a URL serves, and as much of it as may be shown. A webhook's path is often its password."""
    if url.lower().startswith(("http://", "https://")):
        if PHONE in url:
            raise Refusal(f"{PHONE} needs an Apprise URL. For a gateway that takes a POST, use jsons:// or forms://.")
        try:
            HttpUrl(url)
            parts = urlsplit(url)
        except (ValidationError, ValueError):
            raise Refusal("This is not a web address that can be called.") from None
        if url.count("@") > parts.netloc.count("@") and set(":@") & set(parts.netloc):
            # Part of a password would be taken for the host, and be shown and called.
            raise Refusal("Percent-encode the punctuation in the password, and any @ in the path: / is %2F, @ is %40.")
        return Audience.PROGRAM, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    if url.lower().startswith(SCHEME):
        try:
            Address.of(url)
        except ValueError:
            raise Refusal(
                f"Give a PACS's AE title, host and port, as in {SCHEME}ORTHANC@pacs.example.org:4242"
            ) from None
        return Audience.PACS, url
    service = apprise_service(url.replace(PHONE, _ANY_NUMBER))
    if service is None:
        raise Refusal(
            "The address must start with http:// or https://, or be one that Apprise accepts, such as "
            "mailtos://user:password@smtp.example.org?from=screening@example.org&to=nurse@example.org"
        )
    return (
        Audience.PATIENTS if PHONE in url else Audience.STAFF,
        f"{service.service_name} ({url.partition(':')[0].lower()})",
    )


def _shown(connection: Connection, subscription_id: int) -> Destination:
    return list_destinations(connection, subscriptions.c.id == subscription_id)[0]


def _record(connection: Connection, action: str, destination: Row[Any], **detail: object) -> None:
    audit.record(connection, action, site_id=destination.site_id, detail={"destination": destination.id, **detail})
