import os

import pytest

from retinaq.shared.domain import Stage
from retinaq.shared.jobs.ticket import Ticket
from retinaq.workers.tasks.runner import Runner
from retinaq.workers.tasks.watchdog import Watchdog


def test_only_an_idle_worker_beside_waiting_work_ends_itself(backend, monkeypatch):
    def die(status):
        raise SystemExit(status)

    def watch(seconds):
        for _ in range(seconds):
            watchdog.watch_queues()

    monkeypatch.setattr(os, "_exit", die)
    runner = Runner(backend, [Stage.GRADING], None)
    watchdog = Watchdog(backend, [Stage.GRADING], runner)
    backend.broker.send(Ticket(1, 1, Stage.FEATURES))
    watch(30)
    backend.broker.send(ticket := Ticket(2, 1, Stage.GRADING))
    runner.held = ticket
    watch(30)
    runner.held = None
    with pytest.raises(SystemExit):
        watch(30)
