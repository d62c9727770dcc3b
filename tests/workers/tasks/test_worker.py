"""Real Celery workers and a real dispatcher, around scripted stages."""

from contextlib import contextmanager

from retinaq.services.stack.processes import dispatcher
from retinaq.services.stack.supervisor import Supervisor
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.results import results
from retinaq.shared.domain import OUTCOMES, Stage, Status
from retinaq.shared.jobs.leases import KEPT_STOPPING
from retinaq.shared.runtime.store import ARTEFACTS, unbundle
from tests.support.jobs import new_batch, new_jobs, rows
from tests.support.scripted_worker import program
from tests.support.stack import wait_for


@contextmanager
def working(backend, *workers):
    """Yields a function that waits for every job to end, and returns them."""
    with Supervisor() as supervisor:
        supervisor.start(dispatcher(backend.settings), *workers)

        def ended():
            supervisor.tend()
            return not rows(backend, jobs, jobs.c.status.not_in(OUTCOMES))

        yield lambda: wait_for(ended) and rows(backend, jobs)


def test_a_job_passes_between_workers_of_different_stages_and_leaves_no_artefact(backend):
    first = program(backend.settings, Stage.ENHANCEMENT, Stage.FEATURES)
    second = program(backend.settings, Stage.SEGMENTATION, Stage.GRADING)
    with working(backend, first, second) as wait:
        new_jobs(backend, new_batch(backend), [b"a", b"b", b"c"])
        assert {(job.status, job.attempt) for job in wait()} == {(Status.GRADED, 1)}
        wait_for(lambda: not list(backend.store.list(ARTEFACTS)))
    stored = rows(backend, results)
    assert {row.model for row in stored} == {f"{name} enhancement segmentation features grading" for name in "abc"}
    assert set(unbundle(backend.store.get(stored[0].pictures_key))) == {f"{stage}.png" for stage in Stage}


def test_photographs_that_break_kill_or_hang_their_worker_fail_and_the_rest_go_on(new_backend):
    with (
        new_backend(lease_seconds=2, stage_seconds=1, max_attempts=2) as backend,
        working(backend, program(backend.settings)) as wait,
    ):
        new_jobs(backend, new_batch(backend), [b"raise", b"kill", b"hang", b"good"])
        assert [(job.status, job.reason, job.faults) for job in wait()] == [
            (Status.FAILED, "an internal error in segmentation (ZeroDivisionError)", 2),
            (Status.FAILED, KEPT_STOPPING, 2),
            (Status.FAILED, KEPT_STOPPING, 2),
            (Status.GRADED, "", 0),
        ]
