"""The application factory."""

import errno
import logging
from importlib.metadata import version
from pathlib import Path

from apiflask import APIFlask
from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.middleware.proxy_fix import ProxyFix

from retinaq.services.access import web as access
from retinaq.services.intake import web as intake
from retinaq.services.web import probes
from retinaq.services.web.context import EXTENSION
from retinaq.services.worklist import web as worklist
from retinaq.shared.backend import Backend
from retinaq.shared.errors import DiskFull, Outage

log = logging.getLogger(__name__)
_SERVICES = Path(__file__).parent.parent


class _App(APIFlask):
    def log_exception(self, exc_info: object) -> None:
        """Flask would log the path, which is the client's own text."""
        log.exception("request failed", extra={"endpoint": request.endpoint})


def create_app(backend: Backend) -> APIFlask:
    settings = backend.settings
    app = _App(
        __name__,
        title="retinaq",
        version=version("retinaq"),
        spec_path="/api/v1/openapi.json",
        docs_path=None,  # its viewer loads from another host
        root_path=str(_SERVICES),
    )
    app.config.update(
        SECRET_KEY=settings.secret_key.get_secret_value(),
        SESSION_COOKIE_SECURE=settings.https,
        MAX_CONTENT_LENGTH=settings.max_request_mb << 20,
        MAX_FORM_PARTS=20_000,
    )
    app.extensions[EXTENSION] = backend
    if settings.proxies:
        hops = settings.proxies
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=hops, x_proto=hops)  # type: ignore[method-assign]
    app.register_error_handler(Outage, _answer_outage)
    app.register_error_handler(OSError, _answer_full_disk)
    app.register_blueprint(probes.blueprint)
    for service in (access, intake, worklist):
        service.install(app)
    return app


def _answer_outage(error: Outage) -> ResponseReturnValue:
    log.warning(str(error), extra={"endpoint": request.endpoint})
    return {"message": str(error)}, 507 if isinstance(error, DiskFull) else 503, {"Retry-After": "2"}


def _answer_full_disk(error: OSError) -> ResponseReturnValue:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        raise error
    return _answer_outage(DiskFull())
