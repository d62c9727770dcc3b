import pytest
from prometheus_client.parser import text_string_to_metric_families

from retinaq.services.web.app import create_app
from retinaq.shared.domain import Stage
from retinaq.shared.runtime.broker import DISPATCHER
from retinaq.workers.tasks.runner import Runner
from tests.support.jobs import admit, new_batch, new_jobs
from tests.support.scripted_worker import run_stage

pytestmark = pytest.mark.portable


def test_ready_needs_a_worker_for_every_queue(client, backend):
    assert client.get("/healthz").status_code == 200
    backend.broker.announce("d", [DISPATCHER])
    backend.broker.announce("w", [Stage.ENHANCEMENT, Stage.SEGMENTATION, Stage.GRADING])
    answer = client.get("/readyz")
    assert (answer.status_code, answer.json["message"]) == (503, "no answer from: features")
    backend.broker.announce("v", [Stage.FEATURES])
    assert client.get("/readyz").status_code == 200


def test_metrics_show_backlog_stage_times_and_outcomes(client, backend, admin_token):
    new_jobs(backend, new_batch(backend), [b"a"] * 3)
    Runner(backend, list(Stage), run_stage).run(admit(backend, window=2)[0])
    text = client.get("/metrics", headers={"Authorization": f"Bearer {admin_token}"}).text
    families = text_string_to_metric_families(text)
    value = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert value["retinaq_backlog_jobs",] == 2
    assert value["retinaq_running_jobs", "enhancement"] == 1
    assert value["retinaq_oldest_job_seconds",] > 0
    assert value["retinaq_stage_seconds_count", "grading"] == 1
    assert value["retinaq_outcomes_total", "graded"] == 1
    assert value["retinaq_up", "database"] == 1


def test_the_metrics_token_opens_the_metrics_alone(new_backend):
    with new_backend(metrics_token="scraper") as backend:
        client = create_app(backend).test_client()
        assert client.get("/metrics").status_code == 401
        assert client.get("/metrics", headers={"Authorization": "Bearer other"}).status_code == 401
        assert client.get("/metrics", headers={"Authorization": "Bearer scraper"}).status_code == 200
        assert client.get("/api/v1/worklist", headers={"Authorization": "Bearer scraper"}).status_code == 401
