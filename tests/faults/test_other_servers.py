"""Stores and brokers that are not our own. A stand-in on loopback plays each cloud, and nothing is sent to one."""

import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import httpx
import kombu.pools
import pytest
import urllib3
from prometheus_client.parser import text_string_to_metric_families
from werkzeug import Request, Response

from retinaq.services.operations.erasure import erase_patient
from retinaq.services.stack.data_dir import DataDir
from retinaq.services.stack.programs import find_program
from retinaq.services.stack.servers import LOOPBACK, free_port
from retinaq.services.stack.supervisor import Program, Supervisor
from retinaq.services.stack.tls import CampNetwork
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import patients
from retinaq.shared.domain import Stage, Status
from retinaq.shared.errors import OperatorError, Outage, RefusedObject
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.runtime import deadline
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.broker import Broker
from retinaq.shared.runtime.readiness import readiness
from retinaq.shared.runtime.settings import Settings
from retinaq.shared.runtime.store import Store
from retinaq.workers.tasks.runner import Runner
from tests.support.camps import Camp, api_client, photograph, served
from tests.support.jobs import admit, job, new_batch, new_jobs, rows
from tests.support.links import silent_server
from tests.support.scripted_worker import run_stage


def s3_error(status, code):
    return Response(f"<?xml version='1.0'?><Error><Code>{code}</Code></Error>", status, mimetype="application/xml")


@contextmanager
def store_that(backend, answer):
    """The same backend, behind a store that gives `answer(request)` in place of the real one's unless that is None."""

    @Request.application
    def stand_in(request):
        body = request.get_data()
        if own := answer(request):
            return own
        url = backend.settings.s3_url + request.environ["RAW_URI"]
        real = httpx.request(request.method, url, content=body, headers=dict(request.headers), trust_env=False)
        return Response(real.content, real.status_code, content_type=real.headers.get("Content-Type"))

    with served(stand_in) as url, closing(Backend.of(backend.settings.replace(s3_url=url))) as behind:
        yield behind


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("s3.ap-south-1.amazonaws.com", "ap-south-1"),
        ("S3.AP-SOUTH-1.amazonaws.com:443", "ap-south-1"),
        ("s3.dualstack.af-south-1.amazonaws.com", "af-south-1"),
        ("s3-fips.us-gov-east-1.amazonaws.com", "us-gov-east-1"),
        ("s3.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("s3.eu-central-003.backblazeb2.com", "eu-central-003"),
        ("store.example.org:9000", "us-east-1"),
    ],
)
def test_requests_are_addressed_and_signed_for_the_urls_region(host, region):
    store = Store(Settings(s3_url=f"https://{host}", s3_access_key="key", s3_secret_key="secret"))
    seen = []
    store._http.urlopen = lambda verb, url, **_: (
        seen.append(url) or urllib3.HTTPResponse(status=200)
    )  # so nothing is sent
    store.get("originals/a")
    assert urlsplit(seen[0]).hostname.removeprefix("retinaq.") == host.lower().partition(":")[0]
    assert f"%2F{region}%2Fs3%2F" in seen[0]


def test_a_region_that_contradicts_amazons_url_is_refused():
    with pytest.raises(OperatorError, match=r"RETINAQ_S3_REGION.*ap-south-1"):
        Settings.load(s3_url="https://s3.ap-south-1.amazonaws.com", s3_region="us-east-1")
    assert Settings.load(s3_url="https://store.example.org", s3_region="auto").store_region == "auto"


def test_the_certificate_of_a_rediss_broker_and_its_name_are_verified(tmp_path):
    DataDir(tmp_path).create()
    (certificate, key), port = CampNetwork("localhost", 0).files(DataDir(tmp_path)), str(free_port())
    command = [find_program("redis-server", "redis-server"), "--bind", LOOPBACK, "--port", "0", "--tls-port", port]
    command += ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no", "--save", ""]

    def troubles(url):
        found = []
        kombu.pools.reset()  # it would lend a connection that was made with other options
        with closing(Broker(url)) as broker:
            for call in (broker.ping, lambda: broker.send(Ticket(1, 1, Stage.GRADING))):
                try:
                    call()
                except Outage as outage:
                    found.append(str(outage))
        return found

    with Supervisor(tmp_path / "log") as supervisor:
        supervisor.start(Program("redis", command, {"LC_ALL": "C"}))
        supervisor.await_start(
            lambda: " ".join(troubles(f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}")), 30
        )
        assert len(troubles(f"rediss://localhost:{port}/0")) == 2
        assert len(troubles(f"rediss://{LOOPBACK}:{port}/0?ssl_ca_certs={certificate}")) == 2
        assert troubles(f"rediss://localhost:{port}/0?ssl_cert_reqs=none") == []


@pytest.mark.parametrize("gone", [s3_error(404, "NoSuchKey"), Response(status=404)])
def test_an_erasure_finishes_on_a_store_that_answers_404_for_what_is_gone(api, backend, gone):
    Camp(api).send("7_left.jpg", "7_right.jpg")
    admit(backend)  # an attempt that left no pictures

    def as_google(request):
        return gone if request.method == "DELETE" and "/pictures/" in request.path else None

    with store_that(backend, as_google) as behind:
        assert erase_patient(behind, rows(backend, patients)[0].id) == 2
    assert rows(backend, patients) == rows(backend, jobs) == list(backend.store.list("")) == []


def test_a_lost_bucket_is_neither_a_deleted_object_nor_a_refused_one(backend):
    with pytest.raises(Outage, match="no bucket") as raised:
        Store(backend.settings.replace(s3_bucket="elsewhere")).delete("originals/a")
    assert not isinstance(raised.value, RefusedObject)


@pytest.mark.parametrize(("status", "code"), [(403, "InvalidObjectState"), (500, "InternalError")])
def test_an_object_that_is_refused_for_good_fails_its_job_alone(backend, monkeypatch, status, code):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr("retinaq.workers.tasks.runner._READS_FROM_A_WORKING_STORE", 2)
    archived, other = new_jobs(backend, new_batch(backend), [b"a", b"b"])
    key = job(backend, archived).original_key
    with store_that(backend, lambda request: s3_error(status, code) if request.path.endswith(key) else None) as behind:
        while tickets := admit(behind):
            for ticket in tickets:
                Runner(behind, list(Stage), run_stage).run(ticket)
    assert (job(backend, archived).status, job(backend, other).status) == (Status.FAILED, Status.GRADED)
    assert f"{status} {code}" in job(backend, archived).reason


def test_a_store_that_refuses_everything_for_a_while_fails_no_job(backend, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    [job_id], refusals = new_jobs(backend, new_batch(backend), [b"a"]), [s3_error(403, "RequestTimeTooSkewed")] * 90
    with store_that(backend, lambda request: refusals.pop() if refusals else None) as behind:
        Runner(behind, list(Stage), run_stage).run(admit(behind)[0])
    assert (job(backend, job_id).status, job(backend, job_id).faults, refusals) == (Status.GRADED, 0, [])


def test_another_machines_full_disk_is_known_by_what_it_refuses(backend, admin_token):
    with store_that(backend, lambda request: Response(status=507) if request.method == "PUT" else None) as behind:
        assert readiness(behind)["disk"]
        camp = Camp(api_client(create_app(behind), admin_token))
        assert camp.post([("file", ("a.jpg", photograph(1)))]).status_code == 507
        assert not readiness(behind)["disk"]


def test_metrics_name_the_silent_servers_without_waiting_for_them(backend, admin_token, monkeypatch):
    """A timeout of theirs would take seconds, so a scrape that outlasts no question has waited for none."""
    asked, ask = [], deadline._in_background
    monkeypatch.setattr(deadline, "_in_background", lambda question: asked.append(ask(question)) or asked[-1])
    monkeypatch.setattr(deadline, "ANSWER_SECONDS", 0.5)
    with silent_server() as address:
        silent = backend.settings.replace(
            s3_url=f"http://{address}",
            redis_url=f"redis://{address}/0",
            database_url=f"postgresql://a:b@{address}/c",
            metrics_token="scraper",
        )
        client = create_app(Backend.of(silent)).test_client()
        text = client.get("/metrics", headers={"Authorization": "Bearer scraper"}).text
        assert sum(not question.done() for question in asked) >= 3
        assert client.get("/metrics", headers={"Authorization": f"Bearer {admin_token}"}).status_code == 503
    [up] = [family for family in text_string_to_metric_families(text) if family.name == "retinaq_up"]
    assert {"database", "store", "broker"} <= {sample.labels["part"] for sample in up.samples if not sample.value}
