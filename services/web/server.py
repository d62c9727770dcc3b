"""Gunicorn on a socket that the supervisor holds.

The socket outlives this process, so a client waits through a restart and is not refused.
"""

import logging
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from retinaq.services.web.app import create_app
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.settings import Settings


class _Logs(Logger):
    """Gunicorn's own messages, in our format. There is no access log: a search's URL names a patient."""

    def setup(self, cfg: Any) -> None:
        self.cfg = cfg
        self.error_log = logging.getLogger("gunicorn")

    def exception(self, msg: str, *args: object, **kwargs: object) -> None:
        self.error_log.exception(msg)  # without the arguments, which hold the URL


class _Server(BaseApplication):
    def __init__(self, settings: Settings, options: dict[str, object]) -> None:
        self._settings = settings
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        backend = Backend.of(self._settings)
        app = create_app(backend)
        backend.close()  # no connection may cross the fork
        return app


def main(descriptor: str, certificate: str | None = None, key: str | None = None) -> None:
    settings = Settings()
    options: dict[str, object] = {
        "bind": f"fd://{descriptor}",
        "certfile": certificate,
        "keyfile": key,
        "worker_class": "gthread",
        "workers": settings.web_processes,
        "threads": 16,
        "preload_app": True,
        "keepalive": 75,
        "timeout": 20,  # of a silent process, not of a request
        "logger_class": _Logs,
        "control_socket_disable": True,
    }
    _Server(settings, options).run()
