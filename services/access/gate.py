"""The check before every view: who is calling, and whether the view is open to them."""

from flask import current_app, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import validate_csrf
from wtforms import ValidationError

from retinaq.services.access.credentials import identify
from retinaq.services.http.context import backend
from retinaq.services.http.guard import is_api_call
from retinaq.services.http.roles import Caller, Permission
from retinaq.shared.refusal import BadRequest, Forbidden, NotSignedIn

SESSION_KEY = "credential"


def is_public(endpoint: str) -> bool:
    marked = getattr(current_app.view_functions[endpoint], "public", False)
    return marked or endpoint.rpartition(".")[2] == "static" or endpoint.startswith("probes.")


def check_request() -> ResponseReturnValue | None:
    if request.endpoint is None or is_public(request.endpoint):
        return None
    found = _identify()
    if found is None:
        if is_api_call():
            message = "Sign in, or send a valid token as 'Authorization: Bearer TOKEN'."
            raise NotSignedIn(message)
        back_to = request.full_path.rstrip("?") if request.method == "GET" else None
        return redirect(url_for("access_pages.sign_in", next=back_to), 303)
    g.caller = found
    default = Permission.SIGNED_IN if request.blueprint == "openapi" else None
    permission = getattr(current_app.view_functions[request.endpoint], "permission", default)
    if permission is None or not found.may(permission):
        raise Forbidden("Your role does not allow this.")
    return None


def check_csrf() -> None:
    try:
        validate_csrf(request.headers.get("X-CSRFToken") or (None if is_api_call() else request.form.get("csrf_token")))
    except ValidationError:
        raise BadRequest("This page is out of date, or came from another site. Reload it and try again.") from None


def _identify() -> Caller | None:
    database, authorization = backend().database, request.authorization
    if authorization and authorization.type == "bearer":
        return identify(database, authorization.token or "", is_session=False)
    if SESSION_KEY not in session:
        return None
    found = identify(database, session[SESSION_KEY], is_session=True, active="X-Background" not in request.headers)
    if found and request.method not in ("GET", "HEAD", "OPTIONS"):
        check_csrf()
    return found
