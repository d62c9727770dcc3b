"""How a command reaches the stack of a data directory, whether or not one is running."""

import fcntl
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from retinaq.services.stack.data_dir import DataDir, Running, try_lock
from retinaq.services.stack.processes import python_module
from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.paths import is_there
from retinaq.shared.runtime.settings import Settings

if TYPE_CHECKING:
    from retinaq.shared.runtime.backend import Backend

IN_USE_STATUS = 75
_STOP_SECONDS = 15


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str


@contextmanager
def running_stack(data_dir: Path | None = None, model_dir: Path | None = None) -> Iterator[Endpoint]:
    """The directory's stack. If none runs, one is started, and stops when the last command that uses it has ended."""
    settings = Settings.load(data_dir=data_dir, model_dir=model_dir)
    folder = DataDir(settings.data_dir)
    folder.create()
    started: subprocess.Popen[bytes] | None = None
    try:
        with _as_client(folder):
            try:
                while not (running := folder.running()):
                    if started and started.poll() not in (None, IN_USE_STATUS):
                        raise OperatorError("The stack did not start.")
                    if (not started or started.poll()) and not folder.is_owned():
                        started = _start_transient(settings)
                    time.sleep(0.05)
            except KeyboardInterrupt:
                if started:
                    started.terminate()
                    started.wait()
                raise
            if settings.model_dir and str(settings.model_dir) != running.settings["model_dir"]:
                raise OperatorError(f"The stack that runs on {folder.root} serves another model. Stop it first.")
            yield Endpoint(running.url, folder.admin_token.read_text().strip())
    finally:
        if started and not folder.is_owned():
            started.wait()


@contextmanager
def open_backend(data_dir: Path | None = None, *, create: bool = False) -> Iterator["Backend"]:
    """The database, store and broker: those in the settings, the running stack's, or else started for the while."""
    from retinaq.services.stack.servers import await_servers, local_servers
    from retinaq.shared.database.schema import migrate
    from retinaq.shared.runtime.backend import Backend

    settings = Settings.load(data_dir=data_dir)
    folder = DataDir(settings.data_dir)
    with ExitStack() as held:
        if settings.is_external:
            backend = held.enter_context(closing(Backend.of(settings)))
            if create:
                migrate(backend.database)
                backend.store.ping(create=True)
        elif not (create or is_there(folder.secrets)):
            raise OperatorError(f"{folder.root} holds no retinaq data. Check --data-dir, or run `retinaq up` first.")
        elif running := _join(folder, held):
            backend = held.enter_context(closing(Backend.of(Settings(**running.settings))))
        else:
            held.enter_context(folder.own())
            supervisor, local = held.enter_context(local_servers(settings))
            backend = held.enter_context(closing(Backend.of(local)))
            migrate(backend.database)
            await_servers(supervisor, backend)
        yield backend


def _join(folder: DataDir, held: ExitStack) -> Running | None:
    folder.create()
    held.enter_context(_as_client(folder))
    while not (running := folder.running()) and folder.is_owned():  # it is starting, or another command has it
        time.sleep(0.1)
    return running


@contextmanager
def _as_client(folder: DataDir) -> Iterator[None]:
    """Keep a transient stack alive. The last client to leave waits until it has stopped."""
    with folder.clients_lock() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield
        finally:
            running = folder.running()
            last = try_lock(lock)
            fcntl.flock(lock, fcntl.LOCK_UN)
            if running and running.transient and last:
                _await_end(running.pid)


def _await_end(pid: int) -> None:
    """It may be another command's child, and then lingers as a zombie."""
    deadline = time.monotonic() + _STOP_SECONDS
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.02)


def _start_transient(settings: Settings) -> subprocess.Popen[bytes]:
    command = python_module("retinaq.services.cli.main", "up", "--transient", "--port", "0")
    environment = {**os.environ, **settings.environment()}
    # In its own session, so that Ctrl-C on one command does not take the stack from another.
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
    )
