"""Writing a result's layers at the size of its original."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from retinaq.services.client.server import Server
from retinaq.services.intake.schemas import Job
from retinaq.shared.domain import Layer, mask_name
from retinaq.shared.errors import OperatorError
from retinaq.shared.masks import as_png, in_original
from retinaq.shared.runtime.store import unbundle


def write_masks(server: Server, jobs: Sequence[Job], folder: Path) -> Iterator[str | None]:
    """Write `folder/<file>.<layer>.png` for each job. Yields as each is done: None, or why it could not be.

    Where several jobs have one name, the latest keeps it, and each of the others is `<file>.job-<id>`.
    """
    latest = {job.file: job.id for job in sorted(jobs, key=lambda job: job.id)}

    def write(job: Job) -> str | None:
        if not (job.result and (frame := job.result.frame)):
            return None
        name = job.file if latest[job.file] == job.id else f"{job.file}.job-{job.id}"
        try:
            pictures = unbundle(server.masks(job.id))
            (folder / job.file).parent.mkdir(parents=True, exist_ok=True)
            for layer in Layer:
                if data := pictures.get(mask_name(layer)):
                    mask = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
                    (folder / f"{name}.{layer}.png").write_bytes(as_png(in_original(mask, frame)))
        except (OperatorError, OSError) as error:
            return f"The masks of {job.file} were not written: {error}"
        return None

    pool = ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), 8))
    try:
        yield from pool.map(write, jobs)
    finally:
        pool.shutdown(cancel_futures=True)
