"""Webhooks: one POST for each event."""

import json
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row

from retinaq.services.messages.channels import post_signed
from retinaq.services.messages.parcels import Parcel


def pack(_connection: Connection, destination: Row[Any], delivery: Row[Any]) -> Parcel:
    data = delivery.data | {"link": destination.link + page_of(delivery.data)}
    body = json.dumps({"type": delivery.event, "timestamp": delivery.created_at.isoformat(), "data": data})
    return Parcel([delivery.id], partial(post_signed, destination.url, destination.secret, f"msg_{delivery.key}", body))


def page_of(data: dict[str, Any]) -> str:
    """The path of the page that shows what an event is about."""
    if "case" in data:
        return f"/cases/{data['case']}"
    return f"/batches/{data['batch']}" if "batch" in data else "/messages"
