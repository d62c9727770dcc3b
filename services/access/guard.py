"""The check before every view. A view that does not say who may call it answers nobody."""

from collections.abc import Callable
from typing import TypeVar

from apiflask import HTTPError
from flask import current_app, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import validate_csrf
from wtforms import ValidationError

from retinaq.services.access.credentials import identify
from retinaq.services.access.roles import Caller, Permission
from retinaq.services.web.context import backend

__all__ = ["Permission", "caller", "public", "requires"]

SESSION_KEY = "credential"
_View = TypeVar("_View", bound=Callable[..., object])


def requires(permission: Permission) -> Callable[[_View], _View]:
    """Open a view to those who have the permission, by token or by session."""

    def mark(view: _View) -> _View:
        vars(view)["permission"] = permission
        return view

    return mark


def public(view: _View) -> _View:
    vars(view)["public"] = True
    return view


def caller() -> Caller:
    found: Caller = g.caller
    return found


def is_api_call() -> bool:
    return request.path.startswith("/api/")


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
            raise HTTPError(401, message, headers={"WWW-Authenticate": "Bearer"})
        return redirect(url_for("access_pages.sign_in", next=request.full_path.rstrip("?")), 303)
    g.caller = found
    default = Permission.SIGNED_IN if request.blueprint == "openapi" else None
    permission = getattr(current_app.view_functions[request.endpoint], "permission", default)
    if permission is None or not found.may(permission):
        raise HTTPError(403, "Your role does not allow this.")
    return None


def check_csrf() -> None:
    try:
        validate_csrf(request.headers.get("X-CSRFToken") or (None if is_api_call() else request.form.get("csrf_token")))
    except ValidationError:
        raise HTTPError(400, "This page is out of date, or came from another site. Reload it and try again.") from None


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
