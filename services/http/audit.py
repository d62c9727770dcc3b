"""The append-only record of who saw and changed what. Entries hold ids, never a patient's details."""

from collections.abc import Mapping

from flask import g, request
from sqlalchemy import Connection, insert

from retinaq.services.http.context import backend
from retinaq.shared.database.access import audit_log


def record(
    connection: Connection,
    action: str,
    *,
    episode_id: int | None = None,
    site_id: int | None = None,
    detail: Mapping[str, object] | None = None,
    user_id: int | None = None,
) -> None:
    """Log what the caller did, in the transaction that does it. `user_id` is for one who is not signed in yet."""
    who = g.get("caller")
    entry = {
        "user_id": who.id if who else user_id,
        "credential_id": who and who.credential_id,
        "address": request.remote_addr,
        "action": action,
        "site_id": site_id,
        "episode_id": episode_id,
        "detail": dict(detail or {}),
    }
    connection.execute(insert(audit_log), entry)


def record_sight(action: str, *, episode_id: int | None = None, site_id: int | None = None, **detail: object) -> None:
    """Log that the caller is about to be shown something."""
    with backend().database.write(durable=False) as connection:
        record(connection, action, episode_id=episode_id, site_id=site_id, detail=detail)
