"""Keeps clients that are slow, or have gone out of range, from holding up the others.

Each request has a thread, and there are hundreds, since one that only waits costs little. Few may work at a time.
Gunicorn itself would wait for a silent client for ever, so its sockets are swapped for ones that give up.
"""

import io
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.workers.gthread import TConn, ThreadWorker
from werkzeug.exceptions import RequestTimeout

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

THREADS = 500
_WORKING = 16  # each may hold a connection to the database, and a photograph
_PROBES = ("/healthz", "/readyz", "/metrics")
_SEND_BYTES = 1 << 16
_LINGER_SECONDS = 2


class ImpatientSocket(socket.socket):
    """Gives up after `silence` seconds in which nothing moves, however long the whole transfer takes."""

    silence: float

    def setblocking(self, flag: bool) -> None:
        self.settimeout(self.silence if flag else 0)

    def sendall(self, data: "ReadableBuffer", flags: int = 0) -> None:
        view = memoryview(data)
        for start in range(0, len(view), _SEND_BYTES):
            super().sendall(view[start : start + _SEND_BYTES], flags)


class _ImpatientTlsSocket(ImpatientSocket, ssl.SSLSocket):
    pass


def impatient_tls(_config: object, default: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    context = default()
    context.sslsocket_class = _ImpatientTlsSocket
    return context


class ImpatientWorker(ThreadWorker):
    def enqueue_req(self, conn: TConn) -> None:
        if not isinstance(conn.sock, ImpatientSocket):
            conn.sock = ImpatientSocket(fileno=conn.sock.detach())
        super().enqueue_req(conn)

    def handle(self, conn: TConn) -> Any:
        stays_open = super().handle(conn)
        if not stays_open:
            _hang_up(conn.sock)
        return stays_open


def _hang_up(connection: socket.socket) -> None:
    """Let the client read its answer and close first. Gunicorn would wait for that in the thread that accepts."""
    deadline = time.monotonic() + _LINGER_SECONDS
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
        connection.settimeout(_LINGER_SECONDS)
        while connection.recv(_SEND_BYTES) and time.monotonic() < deadline:
            pass
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RD)


class Turns:
    """Lets a few requests work at a time. One that waits for its client's bytes gives up its turn meanwhile."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app
        self._turns = threading.Semaphore(_WORKING)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] in _PROBES:  # they must answer even when every turn waits for a silent server
            return self._app(environ, start_response)
        environ["wsgi.input"] = _Body(environ["wsgi.input"], self._turns)
        with self._turns:
            return self._app(environ, start_response)


class _Body(io.RawIOBase):
    def __init__(self, stream: IO[bytes], turns: threading.Semaphore) -> None:
        self._stream, self._turns = stream, turns

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        self._turns.release()
        try:
            data = self._stream.read(len(view))
        except TimeoutError:
            raise RequestTimeout("The rest of the request did not come. Send it again.") from None
        finally:
            self._turns.acquire()
        view[: len(data)] = data
        return len(data)
