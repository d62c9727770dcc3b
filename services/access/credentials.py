"""API tokens and browser sessions: random secrets, of which the database keeps only a hash."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from retinaq.services.http.roles import Caller, Role
from retinaq.shared.database.access import credentials, users
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database
from retinaq.shared.errors import DiskFull

SESSION_LIFE = timedelta(hours=12)
SESSION_IDLE = timedelta(minutes=30)
_NOTE_USE_EVERY = timedelta(minutes=1)

_HOLDER = (
    select(users, credentials.c.id.label("credential_id"), *credentials.c["is_session", "used_at", "expires_at"])
    .join_from(credentials, users)
    .where(credentials.c.digest == bindparam("digest"), credentials.c.revoked_at.is_(None), users.c.active)
)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue_token(connection: Connection, user_id: int, label: str, days: int | None = None) -> tuple[int, str]:
    """A new token's id, and its secret, which cannot be shown again."""
    secret = secrets.token_hex(32)
    expires_at = now() + timedelta(days=days) if days else None
    token = insert(credentials).values(
        user_id=user_id, digest=digest(secret), is_session=False, label=label, expires_at=expires_at
    )
    return connection.execute(token.returning(credentials.c.id)).scalar_one(), secret


def open_session(connection: Connection, user_id: int) -> str:
    connection.execute(delete(credentials).where(credentials.c.is_session, credentials.c.expires_at < now()))
    secret = secrets.token_hex(32)
    connection.execute(
        insert(credentials).values(
            user_id=user_id, digest=digest(secret), is_session=True, used_at=now(), expires_at=now() + SESSION_LIFE
        )
    )
    return secret


def revoke(connection: Connection, credential_id: int) -> None:
    live = (credentials.c.id == credential_id) & credentials.c.revoked_at.is_(None)
    connection.execute(update(credentials).where(live).values(revoked_at=now()))


def end_sessions(connection: Connection, user_id: int, *, keep: int | None = None) -> None:
    connection.execute(
        delete(credentials).where(credentials.c.user_id == user_id, credentials.c.is_session, credentials.c.id != keep)
    )


def identify(database: Database, secret: str, *, is_session: bool, active: bool = True) -> Caller | None:
    """Whose live credential this is. Only an `active` use, unlike a page's polling, keeps a session from expiring."""
    with database.read() as connection:
        row = connection.execute(_HOLDER, {"digest": digest(secret)}).first()
    if row is None or row.is_session != is_session or (row.expires_at and row.expires_at <= now()):
        return None
    unused_for = abs(now() - row.used_at) if row.used_at else timedelta.max  # a clock may have been set back
    if is_session and unused_for > SESSION_IDLE:
        return None
    if active and unused_for > _NOTE_USE_EVERY:
        with suppress(DiskFull), database.write(durable=False) as connection:
            connection.execute(update(credentials).where(credentials.c.id == row.credential_id).values(used_at=now()))
    roles = frozenset(map(Role, row.roles))
    all_sites = row.all_sites or Role.ADMINISTRATOR in roles
    return Caller(row.id, row.username, row.name, roles, all_sites, frozenset(row.site_ids), row.credential_id)
