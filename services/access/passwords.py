"""Hashing passwords, and checking them no faster than a person would type."""

import secrets
import unicodedata
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, func, insert, select, update

from retinaq.services.access.credentials import digest, end_sessions
from retinaq.shared.database.access import audit_log, sign_in_attempts, users
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database
from retinaq.shared.refusal import TooManyTries

THROTTLE_WINDOW = timedelta(minutes=15)
TRIES_BY_USERNAME = 5
TRIES_BY_ADDRESS = 50

_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def plain_username(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().casefold()


def new_password() -> str:
    return "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(5)) for _ in range(4))


def hash_password(password: str) -> str:
    return _hasher.hash(unicodedata.normalize("NFKC", password))


def set_password(connection: Connection, user_id: int, password: str, *, keep_session: int | None = None) -> None:
    """Change a password, sign the user out elsewhere and lift their throttle."""
    change = update(users).where(users.c.id == user_id).values(password_hash=hash_password(password))
    _forget_attempts(connection, connection.execute(change.returning(users.c.username)).scalar_one())
    end_sessions(connection, user_id, keep=keep_session)


def reset_password(connection: Connection, username: str) -> str | None:
    """For whoever holds the server itself. Returns the new password, or None if there is no such user."""
    user_id = connection.scalar(select(users.c.id).where(users.c.username == plain_username(username)))
    if user_id is None:
        return None
    password = new_password()
    set_password(connection, user_id, password)
    connection.execute(insert(audit_log).values(action="reset-password", detail={"user": user_id}))
    return password


def check_password(database: Database, username: str, password: str, address: str) -> int | None:
    """The id of the active user whose password this is. An unknown name takes as long, and is throttled alike."""
    username = plain_username(username)
    attempts = sign_in_attempts.c
    with database.write() as connection:  # The try is counted first, so that parallel tries gain nothing.
        if not database.is_sqlite:
            connection.exec_driver_sql("LOCK TABLE sign_in_attempts IN EXCLUSIVE MODE")
        recent = attempts.at.between(now() - THROTTLE_WINDOW, now() + THROTTLE_WINDOW)  # a clock may have been set back
        connection.execute(delete(sign_in_attempts).where(~recent))
        by_name, by_address = connection.execute(
            select(
                func.count().filter(attempts.username_digest == digest(username)),
                func.count().filter(attempts.address == address),
            )
        ).one()
        if by_name >= TRIES_BY_USERNAME or by_address >= TRIES_BY_ADDRESS:
            raise TooManyTries(f"Too many wrong passwords. Try again in {THROTTLE_WINDOW.seconds // 60} minutes.")
        connection.execute(insert(sign_in_attempts).values(username_digest=digest(username), address=address))
        named = select(users).where(users.c.username == username, users.c.active)
        user = connection.execute(named).first() if username.isprintable() else None
    try:
        _hasher.verify(user.password_hash if user else _nobodys_hash(), unicodedata.normalize("NFKC", password))
    except VerificationError:
        return None
    with database.write() as connection:
        _forget_attempts(connection, username)
    return user.id if user else None


def _forget_attempts(connection: Connection, username: str) -> None:
    connection.execute(delete(sign_in_attempts).where(sign_in_attempts.c.username_digest == digest(username)))


@cache
def _nobodys_hash() -> str:
    return hash_password(new_password())
