"""Making and changing users and their API tokens."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import Connection, select, update

from retinaq.services.access.bootstrap import ADMINISTRATOR
from retinaq.services.access.credentials import end_sessions, issue_token, revoke
from retinaq.services.access.passwords import hash_password, plain_username, set_password
from retinaq.services.http import audit
from retinaq.services.http.fields import BLANK_IS_NONE, Body, LanguageTag, Line, RowId
from retinaq.services.http.roles import Caller, Permission, Role
from retinaq.services.http.stale import Change
from retinaq.shared.changes import note_changes
from retinaq.shared.database.access import credentials, users
from retinaq.shared.database.engine import upsert
from retinaq.shared.database.register import episodes, sites
from retinaq.shared.refusal import Conflict, Forbidden, NotFound, Refusal
from retinaq.shared.triage.programme import checked_system

Password = Annotated[str, Field(min_length=12, max_length=1000)]
Roles = Annotated[list[Role], Field(min_length=1)]
SiteIds = Annotated[list[RowId], Field(max_length=1000)]


class NewUser(Body):
    username: Annotated[Line, AfterValidator(plain_username)]
    name: Line = Field(description="As printed on letters")
    password: Password
    roles: Roles
    all_sites: bool = False
    site_ids: SiteIds = Field(default_factory=list)


class UserChange(Change):
    name: Line | None = None
    password: Password | None = None
    roles: Roles | None = None
    all_sites: bool | None = None
    site_ids: SiteIds | None = None
    active: bool | None = None


class User(BaseModel):
    id: int
    username: str
    name: str
    roles: list[Role]
    all_sites: bool
    site_ids: list[int]
    active: bool


class Site(BaseModel):
    id: int
    name: str
    language: str | None = Field(default=None, description="The tag of the wording that its slips open in")
    identifier_system: str | None = Field(default=None, description="The URI by which FHIR knows its patient IDs")


class SiteChange(Change):
    language: LanguageTag | None = None
    identifier_system: Annotated[Annotated[str, AfterValidator(checked_system)] | None, BLANK_IS_NONE] = None


class NewToken(Body):
    label: Line
    user_id: RowId | None = Field(None, description="An administrator may make a token for another user")
    days: int | None = Field(None, ge=1, le=3650, description="How long it lasts; without it, until it is revoked")


class Token(BaseModel):
    id: int
    username: str
    label: str
    created_at: datetime
    used_at: datetime | None
    expires_at: datetime | None


class IssuedToken(BaseModel):
    id: int
    token: str = Field(description="Shown only this once")


def list_users(connection: Connection) -> list[User]:
    return [User(**row._asdict()) for row in connection.execute(select(users).order_by(users.c.username))]


def find_user(connection: Connection, user_id: int) -> User:
    row = connection.execute(select(users).where(users.c.id == user_id)).first()
    if row is None:
        raise NotFound("There is no such user.")
    return User(**row._asdict())


def known_username(connection: Connection, typed: str) -> str | None:
    username = plain_username(typed)
    return connection.scalar(select(users.c.username).filter_by(username=username)) if username.isprintable() else None


def add_user(connection: Connection, new: NewUser) -> User:
    _check_sites(connection, new.site_ids)
    values = new.model_dump(mode="json", exclude={"password"})
    adding = upsert(connection, users).values(**values, password_hash=hash_password(new.password))
    user_id = connection.scalar(adding.on_conflict_do_nothing().returning(users.c.id))
    if user_id is None:
        raise Conflict(f"The user name {new.username} is taken.")
    audit.record(connection, "add-user", detail=values)
    return find_user(connection, user_id)


def change_user(connection: Connection, by: Caller, user_id: int, change: UserChange) -> User:
    """Users are deactivated, never deleted, so that their reviews keep a name."""
    connection.execute(select(users.c.id).where(users.c.id == user_id).with_for_update())
    user = find_user(connection, user_id)
    change.refuse_if_stale(user.model_dump(mode="json"))
    demoted = change.active is False or Role.ADMINISTRATOR not in (change.roles or user.roles)
    if user.username == ADMINISTRATOR and demoted:
        raise Conflict(f"{ADMINISTRATOR} holds the stack's own token, and must stay an active administrator.")
    _check_sites(connection, change.site_ids or [])
    values: dict[str, Any] = change.model_dump(mode="json", exclude={"password"}, exclude_none=True)
    if values:
        connection.execute(update(users).where(users.c.id == user_id).values(values))
    if change.password:
        set_password(connection, user_id, change.password, keep_session=by.credential_id)
    if change.active is False:
        end_sessions(connection, user_id)
    detail = {"username": user.username, "new_password": bool(change.password), **values}
    audit.record(connection, "change-user", detail=detail)
    return find_user(connection, user_id)


def named_sites(connection: Connection, by: Caller) -> list[Site]:
    rows = connection.execute(
        select(sites).where(sites.c.name.is_not(None), by.site_filter(sites.c.id)).order_by(sites.c.name)
    )
    return [Site(**row._asdict()) for row in rows]


def change_site(connection: Connection, site_id: int, change: SiteChange) -> Site:
    named = select(sites).where(sites.c.id == site_id, sites.c.name.is_not(None))
    site = connection.execute(named.with_for_update()).first()
    if site is None:
        raise NotFound("There is no such site.")
    if not (named_fields := change.model_dump(exclude_unset=True)):
        return Site(**site._asdict())
    change.refuse_if_stale(site._asdict())
    connection.execute(update(sites).where(sites.c.id == site_id).values(named_fields))
    audit.record(connection, "change-site", site_id=site_id, detail=named_fields)
    changed = Site(**site._asdict() | named_fields)
    if changed.identifier_system != site.identifier_system:
        note_changes(connection, episodes.c.site_id == site_id)
    return changed


def list_tokens(connection: Connection, by: Caller) -> list[Token]:
    """One's own tokens or, for an administrator, everyone's."""
    live = select(credentials, users.c.username).join(users)
    live = live.where(~credentials.c.is_session, credentials.c.revoked_at.is_(None)).order_by(credentials.c.id)
    if not by.may(Permission.ADMINISTER):
        live = live.where(credentials.c.user_id == by.id)
    return [Token(**row._asdict()) for row in connection.execute(live)]


def add_token(connection: Connection, by: Caller, new: NewToken) -> IssuedToken:
    if new.user_id not in (None, by.id) and not by.may(Permission.ADMINISTER):
        raise Forbidden("Only an administrator can make a token for someone else.")
    user = find_user(connection, new.user_id or by.id)
    token_id, secret = issue_token(connection, user.id, new.label, new.days)
    audit.record(connection, "add-token", detail={"token": token_id, "username": user.username})
    return IssuedToken(id=token_id, token=secret)


def revoke_token(connection: Connection, by: Caller, token_id: int) -> None:
    if token_id not in {token.id for token in list_tokens(connection, by)}:
        raise NotFound("There is no such token.")
    revoke(connection, token_id)
    audit.record(connection, "revoke-token", detail={"token": token_id})


def _check_sites(connection: Connection, site_ids: list[int]) -> None:
    if unknown := set(site_ids) - set(connection.scalars(select(sites.c.id).where(sites.c.id.in_(site_ids)))):
        raise Refusal(f"There is no site with the id {min(unknown)}.")
