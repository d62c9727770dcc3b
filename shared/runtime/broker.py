"""Redis: the queues, who is alive, and counters. It holds ids alone, and may lose everything."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from retinaq.shared.domain import Stage
from retinaq.shared.errors import Outage
from retinaq.shared.jobs.ticket import Ticket

if TYPE_CHECKING:
    from celery import Celery

TASK = "retinaq.run_stage"
LOOK_TASK = "retinaq.look_at_camera"
DELIVERY_TASK, DELIVERY_QUEUE = "retinaq.deliver", "deliveries"
DISPATCHER = "dispatcher"
PRESENCE_SECONDS = 6
_WAKE, _PRESENT, _COUNTERS = "retinaq:wake", "retinaq:present", "retinaq:counters"
_DISK_FULL = "retinaq:disk-full"
_DISK_FULL_SECONDS = 45  # longer than a sender's longest pause
_VERIFIED = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
_NO_ANSWER = "The broker does not answer."
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 2}


def queue_name(stage: Stage) -> str:
    """From `1-grading` to `4-enhancement`: in sorted order, work that is nearly done comes first."""
    return f"{len(Stage) - list(Stage).index(stage)}-{stage}"


class Broker:
    def __init__(self, url: str) -> None:
        self._url = url = _verifying(url)
        self._redis: Any = redis.Redis.from_url(url, decode_responses=True, retry=Retry(NoBackoff(), 1), **_TIMEOUTS)

    @cached_property
    def celery(self) -> "Celery":
        from celery import Celery  # slow to import, and the web process sends no tasks

        app = Celery("retinaq")
        app.conf.update(
            broker_url=self._url,
            # The leases in the database bring lost work back, so Redis need not keep unacknowledged messages.
            broker_transport_options={"queue_order_strategy": "sorted", "ack_emulation": False, **_TIMEOUTS},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            accept_content=["json"],
            task_serializer="json",
            task_ignore_result=True,
            task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
        )
        return app

    def work(self, queues: Sequence[str], **options: object) -> None:
        """Be a Celery worker for these queues, until the process ends."""
        from celery import signals

        signals.setup_logging.connect(lambda **_: None, weak=False)  # so that Celery leaves our logs as they are
        alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        self.celery.Worker(queues=list(queues), quiet=True, redirect_stdouts=False, **alone, **options).start()

    def send(self, ticket: Ticket) -> None:
        self._send_task(TASK, ticket, queue_name(ticket.stage))

    def ask_for_look(self, camera_id: int, attempt: int) -> None:
        """Whoever decodes photographs also learns from them."""
        self._send_task(LOOK_TASK, [camera_id, attempt], queue_name(Stage.ENHANCEMENT))

    def ask_for_delivery(self, subscription_id: int) -> None:
        self._send_task(DELIVERY_TASK, [subscription_id], DELIVERY_QUEUE)

    def deliveries_asked_for(self) -> int:
        """How many of those requests no courier has picked up."""
        with _outages():
            return int(self._redis.llen(DELIVERY_QUEUE))

    def _send_task(self, name: str, arguments: Sequence[object], queue: str) -> None:
        from kombu.exceptions import OperationalError

        try:
            # Sent straight to its queue, which in Redis is a list and needs no declaring.
            self.celery.send_task(name, arguments, queue=queue, ignore_result=True, declare=[])
        except (OperationalError, redis.RedisError) as error:
            raise Outage(_NO_ANSWER) from error

    def waiting(self, stages: Sequence[Stage]) -> int:
        """How many messages lie in these stages' queues."""
        with _outages():
            return sum(self._redis.llen(queue_name(stage)) for stage in stages)

    def wake(self, count: Mapping[str, float] | None = None) -> None:
        """Have the dispatcher look for work now, and add to the counters. It never raises: both can be missed."""
        with suppress(redis.RedisError):
            commands = self._redis.pipeline(transaction=False).lpush(_WAKE, 1).ltrim(_WAKE, 0, 0)
            for name, amount in (count or {}).items():
                commands.hincrbyfloat(_COUNTERS, name, amount)
            commands.execute()

    def sleep(self, seconds: float) -> None:
        """Wait for `wake`, this long at most."""
        with _outages():
            self._redis.blpop([_WAKE], seconds)

    def counters(self) -> dict[str, float]:
        with _outages():
            return {name: float(value) for name, value in self._redis.hgetall(_COUNTERS).items()}

    def announce(self, name: str, roles: Sequence[str]) -> None:
        """Say that a process is alive and serves these stages, or is a dispatcher."""
        moment = time.time()
        with _outages():
            commands = self._redis.pipeline(transaction=False).zadd(_PRESENT, {" ".join([name, *roles]): moment})
            commands.zremrangebyscore(_PRESENT, 0, moment - PRESENCE_SECONDS).execute()

    def present(self) -> list[list[str]]:
        """The roles of each process that has announced itself lately. A time to come was told by a wrong clock."""
        moment = time.time()
        with _outages():
            members = self._redis.zrangebyscore(_PRESENT, moment - PRESENCE_SECONDS, moment + PRESENCE_SECONDS)
        return [member.split()[1:] for member in members]

    def note_full_disk(self) -> None:
        with suppress(redis.RedisError):
            self._redis.set(_DISK_FULL, 1, ex=_DISK_FULL_SECONDS)

    def disk_was_full(self) -> bool:
        with _outages():
            return bool(self._redis.exists(_DISK_FULL))

    def ping(self) -> None:
        with _outages():
            self._redis.ping()

    def close(self) -> None:
        self._redis.close()


def _verifying(url: str) -> str:
    """Celery accepts any certificate unless the URL says otherwise. Options that the URL does give are kept."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    given = dict(parse_qsl(parts.query))
    unverified = given.get("ssl_cert_reqs", "").lower().endswith("none")
    return url if unverified else parts._replace(query=urlencode(_VERIFIED | given)).geturl()


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError as error:
        raise Outage("The broker refuses our password.") from error
    except redis.RedisError as error:
        raise Outage(_NO_ANSWER) from error
