"""The four stages that grade a photograph, the workers that run them, and their training and evaluation."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinaq.shared.assessment import Assessment
    from retinaq.workers.pipeline import Pipeline

# Each library reads its switch once, as it loads, and only modules of this package load them. Without it ONNX Runtime
# sends telemetry to its maker, whatever `disable_telemetry_events` is told afterwards.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def grade(
    photograph: str | os.PathLike[str] | bytes, method: str = "default", model_dir: str | os.PathLike[str] | None = None
) -> "Assessment":
    """Grade one photograph, given by its path or its bytes, in this process and with no server.

    A file that is no readable photograph comes back `rejected`, with the reason.
    """
    from retinaq.shared.domain import Method

    original = photograph if isinstance(photograph, bytes) else Path(photograph).read_bytes()
    return _pipeline(Path(model_dir).resolve() if model_dir else None).assess(original, Method(method)).assessment


@cache
def _pipeline(model_dir: Path | None) -> "Pipeline":
    from retinaq.workers.pipeline import Pipeline  # only now, so that the command line starts quickly

    pipeline = Pipeline(model_dir)
    pipeline.models.check()
    return pipeline
