"""What the application needs before any domain's views: headers, error answers and the templates' globals."""

from urllib.parse import urlencode

from apiflask import APIFlask
from flask import Response, g, request
from flask_wtf.csrf import generate_csrf
from werkzeug.routing import IntegerConverter, Map

from retinaq.services.http import errors
from retinaq.services.http.fields import LARGEST_ID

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
    errors.install(app)
    app.after_request(_protect)
    app.context_processor(lambda: {"user": g.get("caller")})
    app.jinja_env.globals.update(csrf_token=generate_csrf, this_page=_this_page)


def _protect(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _this_page(**changes: object) -> str:
    """The address of this page, from its start, with some of its query changed."""
    query = {name: value for name, value in {**request.args.to_dict(), "cursor": None, **changes}.items() if value}
    return f"{request.path}?{urlencode(query)}"
