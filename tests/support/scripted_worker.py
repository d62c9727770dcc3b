"""The real Celery worker around stages that do what the "photograph" says, to stage troubles that no real one has."""

import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from retinaq.services.stack.supervisor import Program
from retinaq.shared.domain import Stage
from retinaq.shared.runtime.settings import Settings
from retinaq.workers.tasks.worker import serve
from tests.support.jobs import HEALTHY


def run_stage(stage, method, data, keep_masks, clean=None):
    """Each stage adds its name to the artefact, and the result's `model` shows them all."""
    if stage is Stage.SEGMENTATION:
        if data.startswith(b"raise"):
            raise ZeroDivisionError
        if data.startswith(b"kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        if data.startswith(b"hang"):
            time.sleep(3600)
    trail = data + f" {stage}".encode()
    assessment = HEALTHY.model_copy(update={"model": trail.decode()}) if stage is Stage.GRADING else None
    return SimpleNamespace(artefact=trail, pictures={f"{stage}.png": trail}, assessment=assessment)


def program(settings, *stages):
    variables = settings.environment() | {"PYTHONPATH": str(Path(__file__).parents[2]), "C_FORCE_ROOT": "1"}
    return Program("worker", [sys.executable, "-P", __file__, *(stages or Stage)], variables, pulses=True)


if __name__ == "__main__":
    serve(Settings(), [Stage(name) for name in sys.argv[1:]], run_stage)
