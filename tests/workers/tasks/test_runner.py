import time

import pytest

from retinaq.shared.database.results import results
from retinaq.shared.domain import Stage, Status
from retinaq.shared.errors import Outage
from retinaq.shared.jobs.artefacts import artefact_key, sweep_artefacts
from retinaq.shared.jobs.backlog import cancel_batch
from retinaq.shared.runtime.store import ARTEFACTS, PICTURES
from retinaq.workers.tasks.runner import Runner
from tests.support.jobs import admit, job, new_batch, new_jobs, rows
from tests.support.scripted_worker import run_stage

pytestmark = pytest.mark.portable


@pytest.fixture
def ticket(backend):
    new_jobs(backend, new_batch(backend), [b"a"])
    return admit(backend)[0]


def test_a_task_delivered_twice_is_computed_once(backend, ticket):
    seen = []
    runner = Runner(backend, list(Stage), lambda stage, *rest: seen.append(stage) or run_stage(stage, *rest))
    runner.run(ticket)
    runner.run(ticket)
    assert seen == list(Stage)
    assert len(rows(backend, results)) == 1


def test_a_missing_artefact_restarts_the_job_at_no_cost(backend, ticket):
    Runner(backend, [Stage.ENHANCEMENT], run_stage).run(ticket)
    onward = ticket._replace(stage=Stage.SEGMENTATION)
    sweep_artefacts(backend)
    assert [item.key for item in backend.store.list(ARTEFACTS)] == [artefact_key(onward)]
    backend.store.delete(artefact_key(onward))
    Runner(backend, [Stage.SEGMENTATION], run_stage).run(onward)
    again = job(backend, ticket.job_id)
    assert (again.status, again.stage, again.faults) == (Status.QUEUED, Stage.ENHANCEMENT, 0)


def test_the_artefact_of_a_cancelled_job_is_swept(backend, ticket):
    Runner(backend, [Stage.ENHANCEMENT], run_stage).run(ticket)
    cancel_batch(backend.database, job(backend, ticket.job_id).batch_id)
    sweep_artefacts(backend)
    assert list(backend.store.list(ARTEFACTS)) == []


def test_a_job_cancelled_in_its_last_stage_leaves_no_pictures(backend, ticket):
    def cancelling(stage, *rest):
        if stage is Stage.GRADING:
            cancel_batch(backend.database, job(backend, ticket.job_id).batch_id)
        return run_stage(stage, *rest)

    Runner(backend, list(Stage), cancelling).run(ticket)
    assert job(backend, ticket.job_id).status is Status.FAILED
    assert list(backend.store.list(PICTURES)) == []


def test_an_outage_is_waited_out(backend, ticket, monkeypatch):
    get, outages = backend.store.get, [Outage()] * 5

    def flaky(key):
        if outages:
            raise outages.pop()
        return get(key)

    monkeypatch.setattr(backend.store, "get", flaky)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    Runner(backend, list(Stage), run_stage).run(ticket)
    done = job(backend, ticket.job_id)
    assert (done.status, done.attempt, done.faults) == (Status.GRADED, 1, 0)
