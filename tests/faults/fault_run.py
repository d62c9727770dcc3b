"""Grades the same photographs twice on the real stack: calmly, and then while its parts are killed."""

import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

import httpx
import psutil
import redis

from retinaq.services.operations.consistency import check
from retinaq.services.stack.servers import free_port
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.results import results
from retinaq.shared.domain import OUTCOMES, Status
from tests.support import servers
from tests.support.jobs import rows
from tests.support.stack import descendants, up
from tests.support.uploads import await_batch, despite_outages, open_batch, upload, varied_photographs

FAULTS = ("worker 1", "worker 2", "dispatcher", "web", "redis", "redis flush", "minio", "postgresql", "everything")
_COMMANDS = {"dispatcher": "stack.dispatcher", "web": "web.server", "redis": "redis-server", "minio": "minio server"}


@dataclass(frozen=True)
class Report:
    lost: int
    duplicated: int
    failed: int
    changed: int  # results that differ in any way from the calm run's
    distinct: int  # different results in the calm run
    recovery: list  # each fault, how many running jobs it caught, and the seconds until all was well again


class _Target:
    """A stack, and perhaps its PostgreSQL, that can be killed piece by piece."""

    def __init__(self, folder, postgresql, settings, held):
        self._folder, self._port, self._settings = folder, free_port(), settings
        self._database_supervisor = None
        if postgresql:
            server, self._database_supervisor = held.enter_context(servers.postgresql())
            self._database = server
            self._settings = settings | {"database_url": server.new_database()}
        self._running = held.enter_context(ExitStack())
        self._start()

    def _start(self):
        self._running.close()
        self.stack = self._running.enter_context(up(self._folder, port=self._port, workers=2, **self._settings))

    def rows(self, *query):
        return despite_outages(lambda: [rows(self.stack.backend, *query)])[0]

    def strike(self, fault):
        if fault == "redis flush":
            with closing(redis.Redis.from_url(self.stack.backend.settings.redis_url.get_secret_value())) as broker:
                broker.flushall()
            return
        if fault == "everything":
            victims = descendants(os.getpid(), self._database.marker) if self._database_supervisor else []
            victims += [psutil.Process(self.stack.process.pid), *self.stack.processes()]
        elif fault == "postgresql":
            victims = descendants(os.getpid(), self._database.marker)
        elif fault.startswith("worker"):
            victims = [self.stack.processes("tasks.worker")[int(fault[-1]) - 1]]
        else:
            victims = self.stack.processes(_COMMANDS[fault])
        assert victims, f"found no {fault} to kill"
        for victim in {*victims, *(child for parent in victims for child in parent.children())}:
            with suppress(psutil.NoSuchProcess):
                victim.send_signal(signal.SIGKILL)
        if self._database_supervisor:
            despite_outages(lambda: self._database_supervisor.tend() or not self._database.trouble())
        if fault == "everything":
            self._start()


def fault_run(folder, count, faults, *, postgresql, seed=0, **settings):
    """Each fault strikes during its own share of the photographs, while they are still being uploaded."""
    chance, files = random.Random(seed), varied_photographs(count, seed)
    with ExitStack() as held:
        target = _Target(folder, postgresql, settings, held)
        first = target.stack.client
        client = held.enter_context(httpx.Client(base_url=first.base_url, headers=first.headers, trust_env=False))
        uploader = held.enter_context(ThreadPoolExecutor(1))

        calm, stormy = open_batch(client), open_batch(client)
        upload(client, calm, files)
        await_batch(client, calm)

        accepted, recovery = {}, []
        for turn, fault in enumerate(chance.sample(faults, len(faults))):
            share = dict(list(files.items())[turn :: len(faults)])
            sending = uploader.submit(upload, client, stormy, share, 2)
            _await_work(target, stormy, sending, len(accepted) + chance.randrange(len(share) // 3 + 1))
            caught, struck = [job.id for job in target.rows(jobs, jobs.c.status == Status.RUNNING)], time.monotonic()
            target.strike(fault)
            _await_recovery(target, client, caught, sending)
            recovery.append((fault, len(caught), time.monotonic() - struck))
            accepted |= sending.result()
            await_batch(client, stormy)
        assert check(target.stack.backend, deep=True).faults == []
        return _compare(target, calm, stormy, files, accepted, recovery)


def _await_work(target, batch, sending, finished):
    """Until this many have ended and a worker holds another, or until none is left to hold."""

    def busy():
        sent, held = sending.done(), target.rows(jobs, jobs.c.batch_id == batch)
        ended = sum(job.status in OUTCOMES for job in held)
        in_hand = any(job.status is Status.RUNNING and job.claimed for job in held)
        return (ended >= finished and in_hand) or (sent and ended == len(held))

    despite_outages(busy)


def _await_recovery(target, client, caught, sending):
    """Until the stack is ready, the caught jobs have ended, and a job has ended since, if any was left to."""
    struck = now()

    def recovered():
        sent, unfinished = sending.done(), {job.id for job in target.rows(jobs, jobs.c.status.not_in(OUTCOMES))}
        moving = target.rows(jobs, jobs.c.finished_at > struck) or (sent and not unfinished)
        return moving and unfinished.isdisjoint(caught) and client.get("/readyz").is_success

    despite_outages(recovered)


def _compare(target, calm, stormy, files, accepted, recovery):
    stored = target.rows(results)
    assessments, times_graded = {row.id: row.assessment for row in stored}, Counter(row.job_id for row in stored)
    expected = {job.path: assessments[job.result_id] for job in target.rows(jobs, jobs.c.batch_id == calm)}
    found = target.rows(jobs, jobs.c.batch_id == stormy)
    ended = {job.id for job in found if job.status in OUTCOMES}
    return Report(
        lost=sum(accepted.get(name) not in ended for name in files),
        duplicated=len(found) - len({job.path for job in found}) + sum(times - 1 for times in times_graded.values()),
        failed=sum(job.status is Status.FAILED for job in found),
        changed=sum(assessments.get(job.result_id) != expected[job.path] for job in found),
        distinct=len(set(expected.values())),
        recovery=recovery,
    )
