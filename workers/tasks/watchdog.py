"""Threads that keep a working process's lease and presence fresh, and end one that has stopped working."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress

from retinaq.shared.domain import Stage
from retinaq.shared.errors import Outage
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.pulse import pulse
from retinaq.workers.tasks.runner import Runner

log = logging.getLogger(__name__)
_STALLED_SECONDS = 12


class Watchdog:
    def __init__(self, backend: Backend, stages: Sequence[Stage], runner: Runner) -> None:
        self._backend = backend
        self._stages = stages
        self._runner = runner
        self._name = uuid.uuid4().hex
        self._taken = 0
        self._seconds_stalled = 0

    def start(self) -> None:
        """Each duty has its own thread, so that a silent broker cannot cost a lease, nor a silent database a pulse."""
        renewal = self._backend.settings.lease_seconds / 4
        for duty, seconds in ((self.watch_stage, 1), (self.watch_queues, 1), (self._runner.renew, renewal)):
            threading.Thread(target=_repeat, args=(duty, seconds), daemon=True).start()

    def watch_stage(self) -> None:
        pulse()
        began = self._runner.computing_since
        if began and time.monotonic() - began > self._backend.settings.stage_seconds:
            self._die("a stage has hung")

    def watch_queues(self) -> None:
        """A Celery consumer can stay alive, yet deaf, after Redis restarts."""
        stalled, self._seconds_stalled = self._seconds_stalled, 0
        self._backend.broker.announce(self._name, self._stages)
        idle = not (self._runner.held or self._runner.looking) and self._runner.taken == self._taken
        self._taken = self._runner.taken
        if idle and self._backend.broker.waiting(self._stages):
            self._seconds_stalled = stalled + 1
        if self._seconds_stalled >= _STALLED_SECONDS:
            self._die("work is waiting, and this worker does not take it")

    def _die(self, why: str) -> None:
        held = self._runner.held
        log.error(why, extra=held and held._asdict())
        os._exit(1)


def _repeat(duty: Callable[[], None], seconds: float) -> None:
    try:
        while True:
            with suppress(Outage):
                duty()
            time.sleep(seconds)
    except Exception:
        log.exception("the watchdog failed")
        os._exit(1)
