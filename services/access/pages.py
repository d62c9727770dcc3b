"""The pages for signing in, one's own account, users and the audit log."""

import re

from apiflask import APIBlueprint
from flask import redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from retinaq.services.access import accounts
from retinaq.services.access.audit_log import AuditQuery, read_log
from retinaq.services.access.credentials import open_session, revoke
from retinaq.services.access.gate import SESSION_KEY, check_csrf
from retinaq.services.access.passwords import check_password
from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, public, requires
from retinaq.services.http.roles import Role
from retinaq.shared.refusal import BadRequest, TooManyTries

blueprint = APIBlueprint("access_pages", __name__, template_folder="templates", enable_openapi=False)

_OWN_PAGE = re.compile(r"/[a-z][!-~]*")


@blueprint.get("/")
@requires(Permission.SIGNED_IN)
def home() -> ResponseReturnValue:
    return redirect("/worklist" if caller().may(Permission.READ) else "/upload")


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("sign_in.html")
    request.max_content_length = 16 << 10
    database, form = backend().database, request.form
    username = form.get("username", "")
    try:
        check_csrf()
        user_id = check_password(database, username, form.get("password", ""), request.remote_addr or "")
    except BadRequest:
        return render_template("sign_in.html", problem="This page was out of date. Sign in again."), 400
    except TooManyTries as error:
        return render_template("sign_in.html", problem=str(error)), 429
    with database.write() as connection:
        if not user_id:
            # Only a name that is an account's: people type passwords into the wrong box.
            known = accounts.known_username(connection, username)
            audit.record(connection, "sign-in-refused", detail={"username": known} if known else None)
            return render_template("sign_in.html", problem="The user name or the password is wrong."), 403
        audit.record(connection, "sign-in", user_id=user_id)
        session.clear()
        session[SESSION_KEY] = open_session(connection, user_id)
    target = request.args.get("next", "")
    return redirect(target if _OWN_PAGE.fullmatch(target) else "/", 303)


@blueprint.post("/sign-out")
@requires(Permission.SIGNED_IN)
def sign_out() -> ResponseReturnValue:
    if session.pop(SESSION_KEY, None):
        with backend().database.write() as connection:
            revoke(connection, caller().credential_id)
            audit.record(connection, "sign-out")
    return redirect(url_for(".sign_in"), 303)


@blueprint.get("/account")
@requires(Permission.SIGNED_IN)
def account() -> str:
    with backend().database.read() as connection:
        return render_template("account.html", tokens=accounts.list_tokens(connection, caller()))


@blueprint.get("/users")
@requires(Permission.ADMINISTER)
def users() -> str:
    with backend().database.read() as connection:
        everyone, sites = accounts.list_users(connection), accounts.named_sites(connection, caller())
    return render_template("users.html", users=everyone, sites=sites, roles=Role)


@blueprint.get("/audit")
@requires(Permission.ADMINISTER)
@blueprint.input(AuditQuery, location="query", arg_name="query")
def audit_log(query: AuditQuery) -> str:
    with backend().database.read() as connection:
        return render_template("audit.html", page=read_log(connection, query))
