"""Reading the audit log."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from retinaq.services.access.passwords import plain_username
from retinaq.services.http.fields import Line, Query, RowId
from retinaq.shared.database.access import audit_log, users
from retinaq.shared.database.register import sites


class AuditQuery(Query):
    user: Line | None = Field(None, description="A user name")
    episode: RowId | None = None
    action: Line | None = None
    cursor: RowId | None = None
    limit: int = Field(100, ge=1, le=1000)


class AuditEntry(BaseModel):
    id: int
    at: datetime
    username: str | None
    credential_id: int | None
    address: str | None
    action: str
    site_id: int | None
    site: str | None
    episode_id: int | None
    detail: dict[str, Any]


class AuditPage(BaseModel):
    items: list[AuditEntry]
    next: int | None


def read_log(connection: Connection, query: AuditQuery) -> AuditPage:
    """The newest entries first."""
    entries = (
        select(audit_log, users.c.username, sites.c.name.label("site"))
        .outerjoin(users, users.c.id == audit_log.c.user_id)
        .outerjoin(sites, sites.c.id == audit_log.c.site_id)
    )
    if query.user:
        name = plain_username(query.user)
        refused = (audit_log.c.action == "sign-in-refused") & (audit_log.c.detail["username"].as_string() == name)
        entries = entries.where((users.c.username == name) | refused)
    wanted = {audit_log.c.episode_id: query.episode, audit_log.c.action: query.action}
    entries = entries.where(*(column == value for column, value in wanted.items() if value is not None))
    if query.cursor:
        entries = entries.where(audit_log.c.id < query.cursor)
    rows = connection.execute(entries.order_by(audit_log.c.id.desc()).limit(query.limit + 1)).all()
    items = [AuditEntry(**row._asdict()) for row in rows[: query.limit]]
    return AuditPage(items=items, next=items[-1].id if len(rows) > query.limit else None)
