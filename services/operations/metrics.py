"""Prometheus metrics. They are read from the database and the broker, so every web server reports the same."""

import shutil
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from retinaq.services.operations.status import backlog
from retinaq.services.operations.waiting import waiting
from retinaq.shared.domain import Stage, Status
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.deadline import prompt_answers
from retinaq.shared.runtime.readiness import parts_from, questions


class Metrics(Collector):
    """What a silent server would have told is left out, and `retinaq_up` says which it is."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        sources = {
            "backlog": lambda: list(self._from_database()),
            "waiting": lambda: list(self._of_those_waiting()),
            "counters": lambda: list(self._from_broker()),
        }
        answers = prompt_answers(questions(self._backend) | sources)
        yield _gauges("retinaq_up", "Whether a part answers, or the disk has room", "part", parts_from(answers))
        for source in sources:
            yield from answers.get(source, ())
        if folder := self._backend.settings.s3_local_dir:
            yield GaugeMetricFamily("retinaq_disk_free_bytes", "Room for photographs", shutil.disk_usage(folder).free)

    def _from_database(self) -> Iterator[Metric]:
        with self._backend.database.read() as connection:
            work = backlog(connection)
        unfinished = work.queued + sum(work.running.values())
        yield GaugeMetricFamily("retinaq_backlog_jobs", "Jobs without an outcome", unfinished)
        yield _gauges("retinaq_running_jobs", "Admitted jobs", "stage", {str(s): n for s, n in work.running.items()})
        yield GaugeMetricFamily("retinaq_failed_jobs", "Jobs that failed and were not retried", work.failed)
        yield GaugeMetricFamily("retinaq_oldest_job_seconds", "Longest wait for a first result", work.oldest_seconds)

    def _of_those_waiting(self) -> Iterator[Metric]:
        with self._backend.database.read() as connection:
            found = waiting(connection)
        yield GaugeMetricFamily("retinaq_urgent_unread", "Urgent cases on the worklist", found.urgent_unread)
        yield GaugeMetricFamily("retinaq_oldest_urgent_seconds", "Their longest wait", found.oldest_urgent_seconds)
        yield _gauges("retinaq_cases_overdue", "Cases not read in time", "tier", found.cases_overdue)
        yield _gauges("retinaq_referrals_overdue", "Open referrals past due", "action", found.referrals_overdue)
        yield GaugeMetricFamily("retinaq_referrals_escalated", "Urgent and unreachable", found.referrals_escalated)
        yield GaugeMetricFamily("retinaq_messages_waiting", "Events in the outbox", found.messages)
        yield GaugeMetricFamily("retinaq_oldest_message_seconds", "Longest undelivered", found.oldest_stuck_seconds)
        yield GaugeMetricFamily("retinaq_messages_failed", "Events that were given up", found.messages_failed)

    def _from_broker(self) -> Iterator[Metric]:
        counters, present = self._backend.broker.counters(), self._backend.broker.present()
        seconds = SummaryMetricFamily("retinaq_stage_seconds", "Time spent computing", labels=["stage"])
        for stage in Stage:
            seconds.add_metric([stage], int(counters.get(f"runs {stage}", 0)), counters.get(f"seconds {stage}", 0))
        outcomes = CounterMetricFamily("retinaq_outcomes", "Outcomes other than failure", labels=["status"])
        for status in (Status.GRADED, Status.UNGRADABLE, Status.REJECTED):
            outcomes.add_metric([status], counters.get(f"outcome {status}", 0))
        workers = {str(stage): sum(stage in roles for roles in present) for stage in Stage}
        yield from (seconds, outcomes, _gauges("retinaq_workers", "Live worker processes", "stage", workers))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
