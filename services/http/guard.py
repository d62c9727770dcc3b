"""How a view says who may call it, and learns who did. A view that does not say answers nobody."""

from collections.abc import Callable

from flask import g, request

from retinaq.services.http.roles import Caller, Permission

__all__ = ["Permission", "caller", "is_api_call", "public", "requires"]


def requires[View: Callable[..., object]](permission: Permission) -> Callable[[View], View]:
    """Open a view to those who have the permission, by token or by session."""

    def mark(view: View) -> View:
        vars(view)["permission"] = permission
        return view

    return mark


def public[View: Callable[..., object]](view: View) -> View:
    vars(view)["public"] = True
    return view


def caller() -> Caller:
    found: Caller = g.caller
    return found


def is_api_call() -> bool:
    return request.path.startswith("/api/")
