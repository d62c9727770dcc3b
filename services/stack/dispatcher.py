"""Feeds the queues from the backlog in the database, and brings back work whose lease ran out.

It keeps nothing that matters, and two can run at once. It also keeps a courier running, once messages have a
destination, and watches for cameras that miss too many patients.
"""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from retinaq.services.stack import processes
from retinaq.services.stack.supervisor import Supervisor
from retinaq.services.stack.threshold_watch import ThresholdWatch
from retinaq.shared.cameras import schedule
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Stage
from retinaq.shared.errors import Outage
from retinaq.shared.jobs import leases
from retinaq.shared.jobs.artefacts import sweep_artefacts, sweep_pieces
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.outbox import has_destinations
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.broker import DISPATCHER
from retinaq.shared.runtime.pulse import PULSE_VARIABLE, pulse
from retinaq.shared.runtime.readiness import note_outage
from retinaq.shared.runtime.settings import Settings

log = logging.getLogger(__name__)
_JOBS_A_WORKER = 2  # one in hand and one waiting: no core idles, and a single photograph finds no long line
_SWEEP_SECONDS = 600


class Dispatcher:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._name = uuid.uuid4().hex
        self._lease = timedelta(seconds=backend.settings.lease_seconds)
        self._admission = leases.Admission(self._lease)
        self._window = 0
        self._watched_since = self._last_round = now()
        self._next_round = 0.0
        self._next_sweep = time.monotonic() + _SWEEP_SECONDS

    def run(self) -> None:
        courier = _CourierKeeper(self._backend)
        if self._backend.settings.learn_cameras:
            threading.Thread(target=ThresholdWatch(self._backend.database).run, daemon=True).start()
        while True:
            pulse()
            try:
                self.step()
                courier.tend()
                self._backend.broker.sleep(0.5 if self._window else 0.1)
            except Outage as outage:
                log.warning(str(outage))
                note_outage(self._backend, outage)
                time.sleep(1)
                self._watched_since = now()

    def step(self) -> None:
        if not self._window or time.monotonic() >= self._next_round:
            self._make_round()
        with self._backend.database.write(durable=False) as connection:
            tickets = self._admission.admit(connection, self._window)
        self._send(tickets)  # only after the commit, or a worker could find its ticket void

    def _make_round(self) -> None:
        """Count the workers, and recover what has been lost."""
        self._next_round = time.monotonic() + 0.5
        self._backend.broker.announce(self._name, [DISPATCHER])
        workers = [roles for roles in self._backend.broker.present() if DISPATCHER not in roles]
        served = {stage for roles in workers for stage in roles}
        self._window = _JOBS_A_WORKER * len(workers) if Stage.ENHANCEMENT in served else 0
        if abs(now() - self._last_round) > self._lease:  # the laptop slept with its workers, or its clock was set
            self._watched_since = now()
        self._last_round = now()
        with self._backend.database.write(durable=False) as connection:
            limit = self._backend.settings.max_attempts
            tickets = leases.recover(connection, self._lease, limit, self._watched_since, served)
        self._send(tickets)
        if self._window:
            self._send_looks()
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            sweep_artefacts(self._backend)
            sweep_pieces(self._backend)

    def _send_looks(self) -> None:
        settings = self._backend.settings
        with self._backend.database.write(durable=False) as connection:
            if not settings.learn_cameras:  # one may be left from when they were learned, and would hold up its batch
                schedule.call_off(connection)
            looks = schedule.admit(connection, self._lease, settings.max_attempts)
        for look in looks:
            self._backend.broker.ask_for_look(*look)

    def _send(self, tickets: Iterable[Ticket]) -> None:
        for ticket in tickets:
            self._backend.broker.send(ticket)


class _CourierKeeper:
    """An installation that sends nothing is spared the courier's memory and its start."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._supervisor: Supervisor | None = None
        self._next_look = 0.0

    def tend(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + 0.5
        with suppress(OSError):  # a full disk must not stop the dispatcher
            if self._supervisor:
                self._supervisor.tend()
                return
            with self._backend.database.read() as connection:
                if not has_destinations(connection):
                    return
            # Its pulse file lies beside our own, where our supervisor clears up however we end.
            own_pulse = os.environ.get(PULSE_VARIABLE)
            supervisor = Supervisor(scratch=Path(own_pulse).parent if own_pulse else None)
            supervisor.start(processes.courier(self._backend.settings))
            self._supervisor = supervisor


def main() -> None:
    Dispatcher(Backend.of(Settings())).run()
