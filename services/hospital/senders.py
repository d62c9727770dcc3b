"""The cameras that may send photographs by DICOM, each into one site."""

from datetime import datetime
from ipaddress import ip_address, ip_network
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, delete, select

from retinaq.services.http import audit
from retinaq.services.http.fields import BLANK_IS_NONE, Body, Line
from retinaq.services.intake.batches import new_site
from retinaq.services.messages.pacs.address import checked_title
from retinaq.shared.database.engine import upsert
from retinaq.shared.database.hospital import dicom_senders
from retinaq.shared.database.register import sites
from retinaq.shared.refusal import Conflict, NotFound
from retinaq.shared.register.enrolment import find_site

_SENDERS = select(dicom_senders, sites.c.name.label("site")).join(sites).order_by(dicom_senders.c.ae_title)


def _checked_network(typed: str) -> str:
    try:
        network = ip_network(typed, strict=False)
    except ValueError:
        raise ValueError("give an IP address such as 192.168.1.20, or a network such as 192.168.1.0/24") from None
    return str(network.network_address if network.num_addresses == 1 else network)


class NewSender(Body):
    ae_title: Annotated[str, AfterValidator(checked_title)] = Field(description="The camera's calling AE title")
    site: Line = Field(description="The name of the site that it stores into, which is made if it is new")
    address: Annotated[Annotated[Line, AfterValidator(_checked_network)] | None, BLANK_IS_NONE] = Field(
        None, description="The IP address or network from which it may call. Without it, any."
    )


class Sender(BaseModel):
    id: int
    ae_title: str
    site: str
    site_id: int
    address: str | None
    created_at: datetime


class Senders(BaseModel):
    items: list[Sender]


def list_senders(connection: Connection, *which: ColumnElement[bool]) -> list[Sender]:
    return [Sender(**row._asdict()) for row in connection.execute(_SENDERS.where(*which))]


def add_sender(connection: Connection, new: NewSender) -> Sender:
    """The same sender, added again, is the one that is there."""
    site_id = find_site(connection, new.site) or new_site(connection, new.site)
    adding = upsert(connection, dicom_senders).values(ae_title=new.ae_title, site_id=site_id, address=new.address)
    if connection.scalar(adding.on_conflict_do_nothing().returning(dicom_senders.c.id)):
        audit.record(connection, "add-dicom-sender", site_id=site_id, detail=new.model_dump(exclude={"site"}))
    [sender] = list_senders(connection, dicom_senders.c.ae_title == new.ae_title)
    if (sender.site_id, sender.address) != (site_id, new.address):
        raise Conflict(
            f"{sender.ae_title} already stores into {sender.site}, from {sender.address or 'any address'}. "
            "Remove it first, or give this camera a title of its own."
        )
    return sender


def remove_sender(connection: Connection, sender_id: int) -> None:
    """What it has sent stays."""
    removing = delete(dicom_senders).where(dicom_senders.c.id == sender_id).returning(dicom_senders)
    removed = connection.execute(removing).first()
    if removed is None:
        raise NotFound("There is no such sender.")
    audit.record(connection, "remove-dicom-sender", site_id=removed.site_id, detail={"ae_title": removed.ae_title})


def find_sender(connection: Connection, ae_title: str, address: str) -> Row[Any] | None:
    """The sender of this title, if it may call from this address."""
    sender = connection.execute(select(dicom_senders).where(dicom_senders.c.ae_title == ae_title)).first()
    if sender and sender.address and ip_address(address) not in ip_network(sender.address):
        return None
    return sender
