"""The first administrator, whom the stack makes when it first starts."""

from sqlalchemy import Connection, select

from retinaq.services.access.credentials import digest
from retinaq.services.access.passwords import hash_password, new_password
from retinaq.services.http.roles import Role
from retinaq.shared.database.access import credentials, users
from retinaq.shared.database.engine import upsert

ADMINISTRATOR = "admin"


def ensure_administrator(connection: Connection, token: str) -> str | None:
    """Make `token` the first administrator's, unless it was revoked. Returns their password if they are new.

    They are a clinician too, since on a camp's laptop one person often does everything.
    """
    find = select(users.c.id).where(users.c.username == ADMINISTRATOR)
    password = None
    if connection.scalar(find) is None:
        password = new_password()
        first = upsert(connection, users).values(
            username=ADMINISTRATOR,
            name="Administrator",
            password_hash=hash_password(password),
            roles=[Role.CLINICIAN, Role.ADMINISTRATOR],
            all_sites=True,
        )
        if connection.scalar(first.on_conflict_do_nothing().returning(users.c.id)) is None:
            password = None  # another process was quicker
    own = upsert(connection, credentials).values(
        user_id=find.scalar_subquery(), digest=digest(token), is_session=False, label="admin-token file"
    )
    connection.execute(own.on_conflict_do_nothing())
    return password


def is_revoked(connection: Connection, token: str) -> bool:
    return connection.scalar(select(credentials.c.revoked_at).where(credentials.c.digest == digest(token))) is not None
