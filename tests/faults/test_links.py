"""Links that are slow, that are cut, and that go silent."""

import hashlib
import os
import socket
import ssl
from contextlib import ExitStack, closing
from datetime import timedelta
from types import SimpleNamespace

import httpx
import pytest
from werkzeug import Request, Response

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.client import pushing
from retinaq.services.client.server import Server
from retinaq.services.stack import processes
from retinaq.services.stack.data_dir import DataDir
from retinaq.services.stack.servers import LOOPBACK
from retinaq.services.stack.supervisor import Supervisor
from retinaq.services.stack.tls import CampNetwork
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import patients
from retinaq.shared.jobs import artefacts
from retinaq.shared.runtime import store
from tests.support.camps import Camp, photograph, served
from tests.support.jobs import rows, write
from tests.support.links import link
from tests.support.stack import wait_for

MB = 1 << 20


@pytest.fixture
def city(new_backend):
    """The programme's server."""
    with new_backend() as backend:
        write(backend, ensure_administrator, token := "c" * 64)
        yield SimpleNamespace(backend=backend, app=create_app(backend), token=token)


def push_to(backend, url, token):
    with closing(Server(url, token, patience=30)) as remote:
        return list(pushing.push(backend, remote, pushing.gather(backend, None, leave_out="Demo")))


def large_files(api, count, size):
    files = {f"{100 + n}_left.jpg": photograph(n) + os.urandom(size) for n in range(count)}
    Camp(api, site="Madurai").post([("file", file) for file in files.items()]).raise_for_status()
    return files


def originals(backend):
    return {job.path: backend.store.get(job.original_key) for job in rows(backend, jobs)}


@pytest.mark.portable
def test_push_carries_files_that_are_larger_than_what_passes_between_two_cuts(api, backend, city):
    files = large_files(api, 2, 3 * MB)
    with served(city.app) as url, link(url, between_cuts=MB) as poor:
        push_to(backend, poor.url, city.token)
    assert originals(city.backend) == files
    assert [row.identifier for row in rows(city.backend, patients)] == ["100", "101"]
    assert poor.cuts >= 6
    assert poor.carried < 9 * MB
    assert list(city.backend.store.list(store.PIECES)) == []


def test_a_file_whose_last_answer_was_lost_has_one_job(api, backend, city):
    files, answers_lost = large_files(api, 1, MB // 2), []

    @Request.application
    def proxy(request):
        if request.path.endswith("/images"):
            request.get_data()
            return Response(status=413)
        answer = Response.from_app(city.app, request.environ, buffered=True)
        if answer.status_code == 202 and not answers_lost:
            answers_lost.append(request.path)
            return Response(status=502)
        return answer

    with served(proxy) as url:
        push_to(backend, url, city.token)
    assert (originals(city.backend), len(answers_lost)) == (files, 1)


def test_a_server_that_knows_no_pieces_gets_whole_files(api, backend, city):
    files, cuts = large_files(api, 2, MB // 2), [504]

    @Request.application
    def released(request):
        if "/pieces/" in request.path or (request.path.endswith("/images") and cuts):
            request.get_data()
            return Response(status=cuts.pop() if cuts else 404)
        return city.app

    with served(released) as url:
        push_to(backend, url, city.token)
    assert originals(city.backend) == files


@pytest.mark.portable
def test_pieces_make_a_job_only_when_they_are_all_there_and_are_that_file(api, backend, monkeypatch):
    data, camp = photograph(1), Camp(api)
    path = f"/batches/{camp.id}/pieces/{hashlib.sha256(data).hexdigest()}"

    def put(offset, piece):
        return api.put(path, params={"offset": offset}, content=piece).status_code

    def complete():
        return api.post(path, json={"file": "a.jpg", "details": {"patient": "007"}}).status_code

    assert (put(0, data[:100]), put(200, data[200:])) == (204, 204)
    assert (api.get(path).json(), complete()) == ({"received": 100}, 409)
    assert (put(100, bytes(100)), complete(), api.get(path).json()) == (204, 409, {"received": 0})
    assert (put(256 * MB, b"a"), put(0, bytes(9 * MB)), camp.jobs()) == (422, 413, {})
    assert (put(0, data[:300]), put(250, data[250:]), complete()) == (204, 204, 202)
    assert camp.who() == {"a.jpg": ("007", None)}

    put(0, data[:100])
    for days, left in ((2, 1), (4, 0)):
        monkeypatch.setattr(artefacts, "now", lambda days=days: now() + timedelta(days=days))
        artefacts.sweep_pieces(backend)
        assert len(list(backend.store.list(store.PIECES))) == left


def test_an_object_may_take_longer_to_send_than_the_limit_for_connecting(backend, monkeypatch):
    monkeypatch.setattr(store, "_CONNECT_SECONDS", 0.3)
    data = os.urandom(12 * MB)
    with link(backend.settings.s3_url, rate=8 * MB) as slow:
        store.Store(backend.settings.replace(s3_url=slow.url)).put("pictures/large", data)
    assert backend.store.get("pictures/large") == data


@pytest.fixture
def web(backend, admin_token, tmp_path):
    """Starts one real web process, over TLS or not."""
    with Supervisor(tmp_path / "log") as supervisor, ExitStack() as held:

        def start(tls, silence_seconds):
            DataDir(tmp_path).create()
            files = CampNetwork(LOOPBACK, 0).files(DataDir(tmp_path)) if tls else ()
            trust = tls and ssl.create_default_context(cafile=files[0])
            listener = held.enter_context(processes.listen(LOOPBACK, 0))
            settings = backend.settings.replace(web_processes=1, silence_seconds=silence_seconds)
            supervisor.start(processes.web(settings, listener, files))
            address = listener.getsockname()
            reader = httpx.Client(
                base_url=f"http{'s' * tls}://{LOOPBACK}:{address[1]}/api/v1",
                headers={"Authorization": f"Bearer {admin_token}", "Connection": "close"},
                verify=trust,
                timeout=120,
                trust_env=False,
            )
            upload = (
                f"POST /api/v1/batches/{Camp(held.enter_context(reader)).id}/images HTTP/1.1\r\nHost: camp\r\n"
                f"Authorization: Bearer {admin_token}\r\nContent-Type: multipart/form-data; boundary=b\r\n"
                "Content-Length: 5000000\r\n\r\n"
                '--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
            ).encode() + bytes(20_000)

            def stall(sent=upload, handshake=tls):
                tablet = socket.create_connection(address, timeout=120)
                tablet = held.enter_context(
                    trust.wrap_socket(tablet, server_hostname=LOOPBACK) if handshake else tablet
                )
                tablet.sendall(sent)
                return tablet

            return reader, stall

        yield start


def test_readers_are_served_beside_200_stalled_uploads(web):
    reader, stall = web(tls=False, silence_seconds=3600)
    for _ in range(200):
        stall()
    assert reader.get("/worklist").status_code == 200
    assert Camp(reader).send("1_left.jpg")


@pytest.mark.parametrize("tls", [False, True])
def test_a_client_that_goes_silent_at_any_point_is_dropped(web, backend, tmp_path, tls):
    reader, stall = web(tls=tls, silence_seconds=2)
    in_headers = stall(b"POST /api/v1/batches HTTP/1.1\r\nHo")
    in_handshake = stall(b"\x16\x03\x01" if tls else b"PO", handshake=False)
    in_body = [stall() for _ in range(30)]
    assert all(tablet.recv(100).startswith(b"HTTP/1.1 408") for tablet in in_body)
    assert in_headers.recv(100) == in_handshake.recv(100) == b""
    assert wait_for(lambda: reader.get("/worklist").is_success)
    assert rows(backend, jobs) == []
    assert '"error"' not in (tmp_path / "log").read_text()
