"""Our own processes, as programs for a supervisor. Settings reach them by the environment, never the command line."""

import errno
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

from retinaq.services.stack.supervisor import Program
from retinaq.shared.domain import Stage
from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.settings import Settings

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
# glibc would hand each freed picture back to the kernel, and fault its pages in again for the next photograph.
_KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MALLOC_TOP_PAD_": str(32 << 20),
}


def python_module(name: str, *arguments: str | Path) -> list[str | Path]:
    return [sys.executable, "-P", "-m", name, *arguments]  # -P: the working directory cannot shadow a module


def _launch(*arguments: str | Path) -> list[str | Path]:
    return python_module("retinaq.services.stack.launch", *arguments)


def workers(settings: Settings, stages: Sequence[Stage], grace: float = 0) -> list[Program]:
    if settings.model_dir and not settings.model_dir.is_dir():
        raise OperatorError(f"There is no model folder at {settings.model_dir}.")
    environment = settings.environment() | _ONE_THREAD | _KEEP_MEMORY | {"C_FORCE_ROOT": "1"}
    command = _launch("worker", "retinaq.workers.tasks.worker", *stages)
    return [Program("worker", command, environment, pulses=True, grace=grace)] * settings.workers


def dispatcher(settings: Settings) -> Program:
    command = _launch("dispatcher", "retinaq.services.stack.dispatcher")
    return Program("dispatcher", command, settings.environment(), pulses=True)


def courier(settings: Settings) -> Program:
    command = _launch("courier", "retinaq.services.messages.courier")
    return Program("courier", command, settings.environment() | _ONE_THREAD | {"C_FORCE_ROOT": "1"}, pulses=True)


def receiver(settings: Settings, listener: socket.socket) -> Program:
    command = _launch("receiver", "retinaq.services.hospital.receiver", str(listener.fileno()))
    return Program("receiver", command, settings.environment() | _ONE_THREAD, [listener.fileno()], pulses=True)


def web(
    settings: Settings, listener: socket.socket, tls: Sequence[Path] = (), spool: Path | None = None, grace: float = 0
) -> Program:
    """`tls` is a certificate and its key. Uploads wait in `spool` on their way to the store."""
    command = _launch("web", "retinaq.services.web.server", str(listener.fileno()), *tls)
    environment = settings.replace(https=bool(tls) or None).environment() | _ONE_THREAD
    if spool:
        environment["TMPDIR"] = str(spool)
    return Program("web", command, environment, [listener.fileno()], grace=grace)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OperatorError(f"Port {port} is already in use. Stop what uses it, or give another port.") from error
        raise OperatorError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
