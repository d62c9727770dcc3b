"""The API for users, tokens and the audit log."""

from apiflask import APIBlueprint
from flask import request
from pydantic import BaseModel, Field

from retinaq.services.access import accounts
from retinaq.services.access.accounts import IssuedToken, NewToken, NewUser, Password, Site, Token, User, UserChange
from retinaq.services.access.audit_log import AuditPage, AuditQuery, read_log
from retinaq.services.access.passwords import check_password, set_password
from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.fields import Body, Line
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.shared.refusal import Conflict, Refusal
from retinaq.shared.register.enrolment import add_site, find_site

blueprint = APIBlueprint("access", __name__, url_prefix="/api/v1", tag="Access")


class Users(BaseModel):
    items: list[User]


class Tokens(BaseModel):
    items: list[Token]


class Sites(BaseModel):
    items: list[Site]


class NewSite(Body):
    name: Line


class PasswordChange(Body):
    current: str = Field(max_length=1000)
    new: Password


@blueprint.get("/me")
@requires(Permission.SIGNED_IN)
@blueprint.output(User)
def me() -> User:
    """Who you are."""
    with backend().database.read() as connection:
        return accounts.find_user(connection, caller().id)


@blueprint.put("/me/password")
@requires(Permission.SIGNED_IN)
@blueprint.input(PasswordChange, arg_name="change")
@blueprint.output({}, 204)
def change_password(change: PasswordChange) -> None:
    """Change your password, and end your other sessions."""
    database = backend().database
    if not check_password(database, caller().username, change.current, request.remote_addr or ""):
        raise Refusal("The current password is wrong.")
    with database.write() as connection:
        set_password(connection, caller().id, change.new, keep_session=caller().credential_id)
        audit.record(connection, "change-password")


@blueprint.get("/users")
@requires(Permission.ADMINISTER)
@blueprint.output(Users)
def list_users() -> Users:
    """Every user."""
    with backend().database.read() as connection:
        return Users(items=accounts.list_users(connection))


@blueprint.post("/users")
@requires(Permission.ADMINISTER)
@blueprint.input(NewUser, arg_name="new")
@blueprint.output(User, 201)
def add_user(new: NewUser) -> User:
    """Add a user, who sees no site until given one."""
    with backend().database.write() as connection:
        return accounts.add_user(connection, new)


@blueprint.patch("/users/<int:user_id>")
@requires(Permission.ADMINISTER)
@blueprint.input(UserChange, arg_name="change")
@blueprint.output(User)
def change_user(user_id: int, change: UserChange) -> User:
    """Change a user's name, password, roles or sites, or deactivate them."""
    with backend().database.write() as connection:
        return accounts.change_user(connection, caller(), user_id, change)


@blueprint.get("/sites")
@requires(Permission.SIGNED_IN)
@blueprint.output(Sites)
def list_sites() -> Sites:
    """The named sites that you may see."""
    with backend().database.read() as connection:
        return Sites(items=accounts.named_sites(connection, caller()))


@blueprint.post("/sites")
@requires(Permission.ADMINISTER)
@blueprint.input(NewSite, arg_name="new")
@blueprint.output(Site, 201)
def new_site(new: NewSite) -> Site:
    """Name a site, so that users can be given it before its first batch."""
    with backend().database.write() as connection:
        if find_site(connection, new.name):
            raise Conflict(f"There is already a site called {new.name}.")
        site = Site(id=add_site(connection, new.name), name=new.name)
        audit.record(connection, "add-site", site_id=site.id, detail={"name": site.name})
    return site


@blueprint.patch("/sites/<int:site_id>")
@requires(Permission.ADMINISTER)
@blueprint.input(accounts.SiteChange, arg_name="change")
@blueprint.output(Site)
def change_site(site_id: int, change: accounts.SiteChange) -> Site:
    """Set the language that a site's slips open in."""
    with backend().database.write() as connection:
        return accounts.change_site(connection, site_id, change)


@blueprint.get("/tokens")
@requires(Permission.SIGNED_IN)
@blueprint.output(Tokens)
def list_tokens() -> Tokens:
    """Your API tokens or, for an administrator, everyone's."""
    with backend().database.read() as connection:
        return Tokens(items=accounts.list_tokens(connection, caller()))


@blueprint.post("/tokens")
@requires(Permission.SIGNED_IN)
@blueprint.input(NewToken, arg_name="new")
@blueprint.output(IssuedToken, 201)
def add_token(new: NewToken) -> IssuedToken:
    """Make an API token, which has its user's roles and sites."""
    with backend().database.write() as connection:
        return accounts.add_token(connection, caller(), new)


@blueprint.delete("/tokens/<int:token_id>")
@requires(Permission.SIGNED_IN)
@blueprint.output({}, 204)
def revoke_token(token_id: int) -> None:
    """Revoke an API token, at once."""
    with backend().database.write() as connection:
        accounts.revoke_token(connection, caller(), token_id)


@blueprint.get("/audit")
@requires(Permission.ADMINISTER)
@blueprint.input(AuditQuery, location="query", arg_name="query")
@blueprint.output(AuditPage)
def read_audit_log(query: AuditQuery) -> AuditPage:
    """Who saw and changed what, the newest first."""
    with backend().database.read() as connection:
        return read_log(connection, query)
