"""The process that delivers messages: a Celery worker with a thread for each destination in hand, and its clocks.

It is apart from the workers that grade, and the dispatcher starts it only once there is a destination. The database
says what is due, so a task that Redis loses or repeats does no harm, and two couriers can run at once.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from celery import signals

from retinaq.services.messages import sending, watches
from retinaq.services.messages.pacs.queueing import follow_changes
from retinaq.shared.database.engine import Database
from retinaq.shared.errors import Outage
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.broker import DELIVERY_QUEUE, DELIVERY_TASK
from retinaq.shared.runtime.pulse import pulse
from retinaq.shared.runtime.settings import Settings

log = logging.getLogger(__name__)
_THREADS = 16
_TICK_SECONDS, _DEADLINE_SECONDS, _RECALL_SECONDS = 0.5, 10, 60


def _hand_out_work(backend: Backend) -> None:
    with _carrying_on(), backend.database.write() as connection:
        sending.release_all(connection)
    while True:
        time.sleep(_TICK_SECONDS)
        with _carrying_on():
            if backend.broker.deliveries_asked_for():
                continue  # with no pulse, so that a worker that has stopped listening is restarted
            with backend.database.read() as connection:
                due = sending.with_work(connection)
            for subscription_id in due:
                backend.broker.ask_for_delivery(subscription_id)
        pulse()


def _watch(database: Database, look: Callable[[Database], None], seconds: float) -> None:
    while True:
        with _carrying_on():
            look(database)
        time.sleep(seconds)


@contextmanager
def _carrying_on() -> Iterator[None]:
    """Whatever went wrong is tried again at a later tick."""
    try:
        yield
    except Outage as outage:
        log.warning(str(outage))
    except Exception:
        log.exception("the courier met an error")


def main() -> None:
    backend = Backend.of(Settings())

    def deliver(subscription_id: int) -> None:
        with _carrying_on():
            sending.send_due(backend, subscription_id)

    def start_clocks(**_: object) -> None:
        for chore in (
            partial(_hand_out_work, backend),
            partial(_watch, backend.database, watches.announce_finished_batches, _TICK_SECONDS),
            partial(_watch, backend.database, follow_changes, _TICK_SECONDS),
            partial(_watch, backend.database, watches.announce_deadlines, _DEADLINE_SECONDS),
            partial(_watch, backend.database, watches.announce_recalls, _RECALL_SECONDS),
        ):
            threading.Thread(target=chore, daemon=True).start()

    backend.broker.celery.task(deliver, name=DELIVERY_TASK)
    signals.worker_ready.connect(start_clocks, weak=False)
    # With a limit on prefetching, Celery's threads would each wait a second or two for their next task.
    backend.broker.work([DELIVERY_QUEUE], pool="threads", concurrency=_THREADS, prefetch_multiplier=0)
