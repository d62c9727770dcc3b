"""Debian's Orthanc as a PACS. It can only listen on every address, so it gets a network of its own that has only
loopback, and this file, run there as a program, relays to it from two ports on ours."""

import json
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

_HTTP, _DICOM = 8042, 4242


@contextmanager
def orthanc(folder):
    """Gives its URL for DICOM, and a client of its REST API."""
    import httpx
    import pytest

    from retinaq.services.stack.supervisor import Program, Supervisor
    from tests.support.stack import wait_for

    isolated = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")
    storage = {"StorageDirectory": str(folder), "IndexDirectory": str(folder), "SyncStorageArea": False}
    settings = folder / "orthanc.json"
    settings.write_text(json.dumps(storage | {"HttpPort": _HTTP, "DicomPort": _DICOM, "DicomCheckCalledAet": True}))
    with ExitStack() as held:
        web, dicom = (held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
        descriptors = [web.fileno(), dicom.fileno()]
        command = [*isolated, sys.executable, "-P", __file__, settings, *map(str, descriptors)]
        held.enter_context(Supervisor(folder / "log")).start(Program("orthanc", command, {}, descriptors))
        api = held.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{web.getsockname()[1]}", trust_env=False))

        def is_up():
            with suppress(httpx.HTTPError):
                return api.get("/system").is_success

        wait_for(is_up, 60)
        yield f"dicom://ORTHANC@127.0.0.1:{dicom.getsockname()[1]}", api


def _pour(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _relay(descriptor, port):
    listener = socket.socket(fileno=int(descriptor))
    while True:
        outer, _ = listener.accept()
        try:
            inner = socket.create_connection(("127.0.0.1", port))
        except OSError:
            outer.close()
            continue
        for ends in ((outer, inner), (inner, outer)):
            threading.Thread(target=_pour, args=ends, daemon=True).start()


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for ends in zip(sys.argv[2:], (_HTTP, _DICOM), strict=True):
        threading.Thread(target=_relay, args=ends, daemon=True).start()
    subprocess.run([shutil.which("Orthanc") or "/usr/sbin/Orthanc", sys.argv[1]], check=True)
