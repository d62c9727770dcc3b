"""The whole stack on one machine."""

import json
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from socket import socket

from retinaq.services.stack import processes
from retinaq.services.stack.data_dir import DataDir, Running, kept_secret, try_lock, write_private
from retinaq.services.stack.servers import LOOPBACK, await_servers, local_servers
from retinaq.services.stack.supervisor import Supervisor, stop_on_signals
from retinaq.services.stack.tls import CampNetwork
from retinaq.shared.domain import Stage
from retinaq.shared.runtime.logs import configure_logs
from retinaq.shared.runtime.settings import Settings


def run_stack(
    settings: Settings,
    port: int,
    on_ready: Callable[[str], None],
    *,
    network: CampNetwork | None = None,
    dicom: tuple[str, int] | None = None,
    transient: bool = False,
) -> None:
    """Run until a signal comes or, if `transient`, until no command uses the stack. `dicom` is a host and a port."""
    configure_logs("supervisor")
    stop_on_signals()
    os.umask(0o077)
    folder = DataDir(settings.data_dir)
    with ExitStack() as held:
        held.enter_context(folder.own())
        folder.ballast.refill()
        clients = held.enter_context(folder.clients_lock())
        listener = held.enter_context(processes.listen(LOOPBACK, port))
        fronts: list[tuple[socket, tuple[Path, ...]]] = [(listener, ())]
        if network:
            fronts.append((held.enter_context(processes.listen(network.host, network.port)), network.files(folder)))
        cameras = dicom and held.enter_context(processes.listen(*dicom))
        own_broker = not settings.redis_url
        supervisor, settings = held.enter_context(local_servers(settings))

        # Workers start first, since they take longest, and touch the database only once they are sent a job.
        if settings.split_stages:
            for stage in Stage:
                supervisor.start(*processes.workers(settings.replace(workers=1), [stage]))
        else:
            supervisor.start(*processes.workers(settings, list(Stage)))
        _prepare(supervisor, settings, own_broker)
        supervisor.start(*(processes.web(settings, *front, spool=folder.scratch) for front in fronts))
        supervisor.start(processes.dispatcher(settings))
        if cameras:
            supervisor.start(processes.receiver(settings, cameras))
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        supervisor.await_start(
            lambda: _silent_parts(listener.getsockname()[1]) or (supervisor.loading() if cameras else None)
        )

        folder.remember_model(settings.model_dir)  # only now, when the workers have loaded it
        held.enter_context(folder.publish(Running(os.getpid(), url, transient, settings.plain())))
        on_ready(url)
        while not (transient and try_lock(clients)):
            for chore in (folder.ballast.make_room, supervisor.tend, folder.ballast.refill, folder.trim_log):
                with suppress(OSError):  # a full disk must not stop the stack
                    chore()
            time.sleep(0.2)


def _prepare(supervisor: Supervisor, settings: Settings, own_broker: bool) -> None:
    """Make the tables, the administrator and the bucket."""
    # Imported here, while the workers are already loading.
    from retinaq.services.access.bootstrap import ensure_administrator, is_revoked
    from retinaq.shared.database.schema import migrate
    from retinaq.shared.jobs.leases import release_all
    from retinaq.shared.runtime.backend import Backend

    folder = DataDir(settings.data_dir)
    with closing(Backend.of(settings)) as backend:
        migrate(backend.database)
        with backend.database.write() as connection:
            if is_revoked(connection, kept_secret(folder.admin_token)):
                folder.admin_token.unlink()
            if password := ensure_administrator(connection, kept_secret(folder.admin_token)):
                write_private(folder.admin_password, password)
            if own_broker:  # then every worker is ours, and none holds a job
                release_all(connection)
        await_servers(supervisor, backend)


def _silent_parts(port: int) -> str | None:
    """A full disk is no reason not to start: reading goes on, and uploads wait."""
    from retinaq.shared.runtime.readiness import DISK

    with closing(HTTPConnection(LOOPBACK, port, timeout=5)) as web:
        try:
            web.request("GET", "/readyz")
            answer = json.load(web.getresponse())
            return None if all((answer["parts"] | {DISK: True}).values()) else answer["message"]
        except (OSError, HTTPException, ValueError, KeyError):
            return "The web server does not answer."
