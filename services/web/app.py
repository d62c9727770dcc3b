"""The application factory."""

import logging
from importlib.metadata import version
from pathlib import Path
from typing import Any

from apiflask import APIFlask
from flask import request
from werkzeug.middleware.proxy_fix import ProxyFix

from retinaq.services.access import api as access_api
from retinaq.services.access import pages as access_pages
from retinaq.services.access.gate import check_request
from retinaq.services.cameras import api as cameras_api
from retinaq.services.cameras import calibrations_api
from retinaq.services.cameras import pages as cameras_pages
from retinaq.services.follow_up import api as follow_up_api
from retinaq.services.follow_up import pages as follow_up_pages
from retinaq.services.follow_up import pdf_api
from retinaq.services.hospital import api as hospital_api
from retinaq.services.hospital import pages as hospital_pages
from retinaq.services.http import setup
from retinaq.services.http.context import EXTENSION
from retinaq.services.intake import api as intake_api
from retinaq.services.intake import batch_changes_api, corrections_api, pieces_api, sides_api
from retinaq.services.intake import pages as intake_pages
from retinaq.services.intake.openapi import with_multipart
from retinaq.services.messages import api as messages_api
from retinaq.services.messages import pages as messages_pages
from retinaq.services.programme import api as programme_api
from retinaq.services.programme import pages as programme_pages
from retinaq.services.sync import api as sync_api
from retinaq.services.sync import cameras_api as sync_cameras_api
from retinaq.services.sync import pages as sync_pages
from retinaq.services.web import probes
from retinaq.services.worklist import api as worklist_api
from retinaq.services.worklist import pages as worklist_pages
from retinaq.shared.runtime.backend import Backend

log = logging.getLogger(__name__)

_VIEWS = (
    probes,
    *(access_api, access_pages),
    *(intake_api, batch_changes_api, corrections_api, pieces_api, sides_api, intake_pages),
    *(worklist_api, worklist_pages),
    *(follow_up_api, pdf_api, follow_up_pages),
    *(programme_api, programme_pages),
    *(cameras_api, calibrations_api, cameras_pages),
    *(sync_api, sync_cameras_api, sync_pages),
    *(messages_api, messages_pages),
    *(hospital_api, hospital_pages),
)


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
        root_path=str(Path(setup.__file__).parent),  # the templates and static files that all pages share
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
    setup.install(app)
    app.before_request(check_request)
    app.security_schemes = {"token": {"type": "http", "scheme": "bearer"}}
    app.spec_processor(lambda spec: with_multipart(_ask_for_token(spec)))
    for views in _VIEWS:
        app.register_blueprint(views.blueprint)
    return app


def _ask_for_token(spec: Any) -> Any:
    for path, operations in spec["paths"].items():
        for operation in operations.values() if path.startswith("/api/") else ():
            operation["security"] = [{"token": []}]
    return spec
