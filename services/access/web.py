"""Puts an application behind the login, and gives it its protective headers and its error answers."""

from typing import Any
from urllib.parse import urlencode

from apiflask import APIFlask, HTTPError
from flask import Response, g, render_template, request
from flask_wtf.csrf import generate_csrf
from werkzeug.routing import IntegerConverter, Map

from retinaq.services.access import api, pages
from retinaq.services.access.fields import LARGEST_ID
from retinaq.services.access.guard import check_request, is_api_call

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _IdConverter(IntegerConverter):
    """A number too large for the database is an address that does not exist."""

    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, max=LARGEST_ID)


def install(app: APIFlask) -> None:
    app.config.update(SESSION_COOKIE_NAME="retinaq", SESSION_COOKIE_SAMESITE="Lax", WTF_CSRF_TIME_LIMIT=None)
    app.url_map.converters["int"] = _IdConverter
    app.security_schemes = {"token": {"type": "http", "scheme": "bearer"}}
    app.spec_processor(_ask_for_token)
    app.error_processor(_answer_error)
    app.before_request(check_request)
    app.after_request(_protect)
    app.context_processor(lambda: {"user": g.get("caller")})
    app.jinja_env.globals.update(csrf_token=generate_csrf, this_page=_this_page)
    app.register_blueprint(api.blueprint)
    app.register_blueprint(pages.blueprint)


def _protect(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _ask_for_token(spec: Any) -> Any:
    for path, operations in spec["paths"].items():
        for operation in operations.values() if path.startswith("/api/") else ():
            operation["security"] = [{"token": []}]
    return spec


def _answer_error(error: HTTPError) -> tuple[str | dict[str, Any], int, Any]:
    """JSON with a `message` that names what is wrong or, for a person who followed a link, a page."""
    faults = [
        ("" if field == "_schema" else f"{field}: ") + str(messages[0]).removeprefix("Value error, ")
        for fields in (error.detail.values() if isinstance(error.detail, dict) else ())
        if isinstance(fields, dict)
        for field, messages in fields.items()
        if isinstance(messages, list)
    ]
    message = "; ".join(faults) or error.message
    if not is_api_call() and error.status_code < 500 and "text/html" in request.headers.get("Accept", ""):
        return render_template("error.html", message=message), error.status_code, error.headers
    return {"message": message, "detail": error.detail, **error.extra_data}, error.status_code, error.headers


def _this_page(**changes: object) -> str:
    """The address of this page, from its start, with some of its query changed."""
    query = {name: value for name, value in {**request.args.to_dict(), "cursor": None, **changes}.items() if value}
    return f"{request.path}?{urlencode(query)}"
