"""Start-up time, and memory over a long run: `python -m tests.benchmarks.footprint [--photographs N]`."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import typer

from tests.support.stack import up
from tests.support.uploads import await_batch, open_batch, upload, varied_photographs

PARTS = {
    "workers": "tasks.worker",
    "web": "web.server",
    "dispatcher": "stack.dispatcher",
    "minio": "minio server",
    "redis": "redis-server",
    "all": "",
}


def megabytes(processes):
    """Proportional set size, which counts a shared page once."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def main(photographs: int = 10_000):
    samples = list(varied_photographs(50).values())
    with tempfile.TemporaryDirectory() as folder:
        for start in ("first start", "second start"):
            began = time.monotonic()
            with up(Path(folder)):
                ready = time.monotonic()
            print(f"{start}: ready in {ready - began:.1f} s, stopped in {time.monotonic() - ready:.1f} s")
        print(f"{'MB after':>10}", *(f"{part:>10}" for part in PARTS))
        with up(Path(folder)) as stack:
            step, supervisor = photographs // 10, psutil.Process(stack.process.pid)
            for done in range(step, photographs + 1, step):
                batch = open_batch(stack.client)
                upload(stack.client, batch, {f"{n}_left.jpg": samples[n % len(samples)] for n in range(step)})
                assert await_batch(stack.client, batch)["counts"]["failed"] == 0
                sizes = (megabytes(stack.processes(word) + [supervisor] * (not word)) for word in PARTS.values())
                print(f"{done:>10}", *(f"{size:>10.0f}" for size in sizes), flush=True)


if __name__ == "__main__":
    typer.run(main)
