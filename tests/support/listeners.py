"""A mail server and a webhook on loopback. Each keeps its port while it is down."""

import email
import email.policy
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


class _Listener:
    def __init__(self):
        self.received = []
        self._server = None
        self._reserved = socket.socket()  # bound and not listening, so connections are refused
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self.port = self._reserved.getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._reserved.close()


class Webhook(_Listener):
    """`answer` gives the status for a body. While `gate` is closed, a request gets no answer."""

    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}/hook/path-secret"
        self.requests = []
        self.answer = lambda body: 204
        self.gate = threading.Event()
        self.gate.set()

    def start(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hook.requests.append((dict(self.headers), body))
                hook.gate.wait()
                status = hook.answer(json.loads(body))
                if status < 300:
                    hook.received.append(json.loads(body))
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Location", hook.url)
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        self.gate.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def types(self):
        return [event["type"] for event in self.received]


class MailServer(_Listener):
    def __init__(self):
        super().__init__()
        self.url = f"mailto://127.0.0.1:{self.port}?from=screening@example.org&to=nurse@example.org&format=text"

    def start(self):
        self._server = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60)
        self._server.start()
        return self

    def stop(self):
        if self._server:
            self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def subjects(self):
        return [message["Subject"] for message in self.received]
