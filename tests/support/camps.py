"""A camp's files, and a camp that sends them to an application with no workers."""

import csv
import io
import json
import threading
import zipfile
from contextlib import contextmanager

import httpx
from werkzeug.serving import WSGIRequestHandler, make_server

from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import Status
from tests.support.photograph_files import numbered_jpeg

SEVERE = Assessment(status=Status.GRADED, grade=3, dme=0, severity=3, flagged=True, referable=True, macula_visible=True)
BLURRED = Assessment(status=Status.UNGRADABLE, reason="out of focus")


def photograph(name):
    """A tiny file that only this name has."""
    return numbered_jpeg(name, side=32)


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def api_client(app, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(transport=httpx.WSGITransport(app), base_url="http://localhost/api/v1", headers=headers)


@contextmanager
def served(app):
    """The address of an application on loopback."""

    class Quiet(WSGIRequestHandler):
        def log(self, *arguments):
            pass

    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
    thread = threading.Thread(target=server.serve_forever, args=[0.05])
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


class Camp:
    """One batch."""

    def __init__(self, api, **options):
        self.api = api
        self.id = api.post("/batches", json={"name": "camp", **options}).raise_for_status().json()["id"]

    def post(self, parts, path="images"):
        return self.api.post(f"/batches/{self.id}/{path}", files=parts)

    def send(self, *names, **details):
        """Send a photograph under each name, all with the same details, and return their jobs' ids."""
        descriptions = json.dumps([{"file": name, "details": details or None} for name in names], default=str)
        parts = [("descriptions", (None, descriptions)), *(("file", (name, photograph(name))) for name in names)]
        return [job["id"] for job in self.post(parts).raise_for_status().json()["jobs"]]

    def apply(self, manifest):
        """Send a manifest for the files that are there, and return its problems."""
        return self.post({"manifest": ("m.csv", manifest)}, "manifest").raise_for_status().json()["items"]

    def get(self, path=""):
        return self.api.get(f"/batches/{self.id}{path}").raise_for_status().json()

    def jobs(self):
        return {job["file"]: job for job in self.get("/jobs?limit=1000")["items"]}

    def who(self):
        return {file: (job["patient"], job["eye"]) for file, job in self.jobs().items()}

    def visits(self):
        return {visit["patient"]: visit for visit in self.get("/patients")["items"]}

    def problems(self):
        return self.get("/problems")["items"]
