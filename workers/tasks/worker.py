"""One worker process.

It uses Celery's solo pool, and the supervisor runs one for each core. Nothing forks, so no model runtime inherits
another process's threads, and no go-between process relays the messages.
"""

from collections.abc import Sequence

from retinaq.shared.cameras.schedule import Look
from retinaq.shared.domain import Stage
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.broker import LOOK_TASK, TASK, queue_name
from retinaq.shared.runtime.settings import Settings
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.tasks.runner import Runner, RunStage
from retinaq.workers.tasks.watchdog import Watchdog


def serve(settings: Settings, stages: Sequence[Stage], run_stage: RunStage) -> None:
    backend = Backend.of(settings)
    runner = Runner(backend, stages, run_stage)
    app = backend.broker.celery

    def task(job_id: int, attempt: int, stage: str) -> None:
        runner.run(Ticket(job_id, attempt, Stage(stage)))

    def look(camera_id: int, attempt: int) -> None:
        runner.look(Look(camera_id, attempt))

    app.task(task, name=TASK)
    app.task(look, name=LOOK_TASK)
    Watchdog(backend, stages, runner).start()
    backend.broker.work([queue_name(stage) for stage in stages], pool="solo", concurrency=1)


def main(*stage_names: str) -> None:
    settings, stages = Settings(), [Stage(name) for name in stage_names]
    pipeline = Pipeline(settings.model_dir)
    pipeline.models.check()
    pipeline.warm_up(stages)
    serve(settings, stages, pipeline.run)
