"""How a view says who may call it, and learns who did. A view that does not say answers nobody."""

from collections.abc import Callable
from typing import TypeVar

from flask import g, request

from retinaq.services.http.roles import Caller, Permission

__all__ = ["Permission", "caller", "is_api_call", "public", "requires"]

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
