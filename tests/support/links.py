"""Poor links and silent servers, all on loopback."""

import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from retinaq.services.stack.servers import LOOPBACK


class Link(socketserver.ThreadingTCPServer):
    """A relay to a port. It carries `rate` bytes a second upstream, and is cut after each `between_cuts` bytes."""

    daemon_threads = True

    def __init__(self, port, rate, between_cuts):
        self.port, self.rate, self.between_cuts = port, rate, between_cuts
        self.carried = self.cuts = 0
        super().__init__((LOOPBACK, 0), None)
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"

    def server_bind(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)  # or the kernel would hide the slowness
        super().server_bind()

    def finish_request(self, client, _address):
        with socket.create_connection((LOOPBACK, self.port)) as server, suppress(OSError):
            threading.Thread(target=_pass_back, args=(server, client), daemon=True).start()
            try:
                while data := client.recv(1 << 14):
                    self.carried += len(data)
                    if self.between_cuts and self.carried // self.between_cuts > self.cuts:
                        self.cuts += 1
                        return
                    server.sendall(data)
                    time.sleep(len(data) / self.rate if self.rate else 0)
            finally:
                server.shutdown(socket.SHUT_RDWR)


def _pass_back(server, client):
    with suppress(OSError):
        while data := server.recv(1 << 16):
            client.sendall(data)
        client.shutdown(socket.SHUT_RDWR)


@contextmanager
def link(url, rate=None, between_cuts=None):
    with Link(urlsplit(url).port, rate, between_cuts) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()


@contextmanager
def silent_server():
    """The address of a port that accepts connections and says nothing."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        yield f"{LOOPBACK}:{listener.getsockname()[1]}"
