"""Gunicorn on a socket that the supervisor holds.

The socket outlives this process, so a client waits through a restart and is not refused.
"""

import logging
import resource
import sys
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from retinaq.services.web.app import create_app
from retinaq.services.web.slow_clients import THREADS, ImpatientSocket, ImpatientWorker, Turns, impatient_tls
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.settings import Settings

_OPEN_FILES = 8192  # a waiting upload holds a socket and a spooled file, and many systems start at 256 or 1,024


class _Logs(Logger):
    """Gunicorn's own messages, in our format. There is no access log: a search's URL names a patient."""

    def setup(self, cfg: Any) -> None:
        self.cfg = cfg
        self.error_log = logging.getLogger("gunicorn")

    def exception(self, msg: str, *args: object, **kwargs: object) -> None:
        if not isinstance(sys.exception(), TimeoutError):  # a client that went out of range is no error of ours
            self.error_log.exception(msg)  # without the arguments, which hold the URL


class _Server(BaseApplication):
    def __init__(self, settings: Settings, options: dict[str, object]) -> None:
        self._settings = settings
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Turns:
        backend = Backend.of(self._settings)
        app = create_app(backend)
        backend.close()  # no connection may cross the fork
        return Turns(app)


def _allow_open_files() -> None:
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if ceiling == resource.RLIM_INFINITY else min(_OPEN_FILES, ceiling)
    if 0 <= allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))


def main(descriptor: str, certificate: str | None = None, key: str | None = None) -> None:
    settings = Settings()
    ImpatientSocket.silence = settings.silence_seconds
    _allow_open_files()
    options: dict[str, object] = {
        "bind": f"fd://{descriptor}",
        "certfile": certificate,
        "keyfile": key,
        "ssl_context": impatient_tls,
        "worker_class": ImpatientWorker,
        "workers": settings.web_processes,
        "threads": THREADS,
        "preload_app": True,
        "keepalive": 75,
        "timeout": 20,  # of a silent process, not of a request
        "logger_class": _Logs,
        "control_socket_disable": True,
    }
    _Server(settings, options).run()
