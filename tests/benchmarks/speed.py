"""Upload to result on the real stack, beside three references: `python -m tests.benchmarks.speed FOLDER`.

The two scripts need the `train` extra.
"""

import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import psutil
import typer

from retinaq.shared.domain import Stage
from tests.benchmarks import references
from tests.benchmarks.footprint import megabytes
from tests.support.stack import up
from tests.support.uploads import answered, open_batch, upload


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def stage_costs(files):
    """Milliseconds of one core for each stage, and the megabytes that the process holds once it has run it."""
    from retinaq.shared.domain import Method
    from retinaq.workers.pipeline import Pipeline

    pipeline, seconds, memory = Pipeline(), {stage: [] for stage in Stage}, {}
    for file in files:
        data = file.read_bytes()
        for stage in Stage:
            began = time.process_time()
            data = pipeline.run(stage, Method.DEFAULT, data).artefact
            seconds[stage].append(time.process_time() - began)
            memory.setdefault(stage, psutil.Process().memory_info().rss / 1e6)
    return {stage: (1000 * statistics.median(seconds[stage]), memory[stage]) for stage in Stage}


def screen(stack, originals, count, poll=0.25):
    """Seconds from the start of the upload to the first result, and to the last."""
    files = dict(zip((f"{n // 2}_{('left', 'right')[n % 2]}.jpg" for n in range(count)), cycle(originals)))
    began, first = time.monotonic(), None
    batch = open_batch(stack.client)
    with ThreadPoolExecutor(1) as sender:
        sending = sender.submit(upload, stack.client, batch, files, 16)
        while True:
            progress = answered(stack.client, "GET", f"/batches/{batch}")
            if progress["finished"]:
                first = first or time.monotonic() - began
            if progress["finished"] == count:
                assert progress["counts"]["failed"] == 0
                return first, time.monotonic() - began
            if sending.done():
                sending.result()
            time.sleep(poll if first and count - progress["finished"] > 8 else 0.02)


def processor_seconds(stack):
    """Of the whole stack, and of its four stages alone."""
    everything = [*stack.processes(), psutil.Process(stack.process.pid)]
    counters = stack.backend.broker.counters()
    return sum(sum(p.cpu_times()[:4]) for p in everything), sum(counters[f"processor {stage}"] for stage in Stage)


@contextmanager
def warm_stack(cores, originals):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        with tempfile.TemporaryDirectory() as data, up(Path(data), workers=cores) as stack:
            screen(stack, originals, 8)
            yield stack
    finally:
        os.sched_setaffinity(0, allowed)


def main(folder: Path, photographs: int = 2000, cores: int = 2, compare: bool = True):
    files = sorted(folder.rglob("*.jp*g"))[:200]
    originals, sample = [file.read_bytes() for file in files], list(islice(cycle(files), 100))
    for stage, (milliseconds, held) in alone(stage_costs, sample[:30]).items():
        print(f"{stage}: {milliseconds:.1f} ms, {held:.0f} MB")
    with warm_stack(cores, originals) as stack:
        single = statistics.median(screen(stack, [original], 1)[1] for original in originals[:9])
        total, computing = processor_seconds(stack)
        first, last = screen(stack, originals, photographs)
        total, computing = (now - then for now, then in zip(processor_seconds(stack), (total, computing), strict=True))
        memory = megabytes([*stack.processes(), psutil.Process(stack.process.pid)])
        kept = [item.size for item in stack.backend.store.list("pictures/")]
    rate = photographs / last
    print(f"upload to last result: {rate:.1f} photographs a second on {cores} cores; first result after {first:.2f} s")
    print(f"one photograph on an idle stack: {single:.2f} s")
    print(f"queue, store, database and HTTP: {1 - computing / total:.1%} of {1000 * total / photographs:.0f} ms")
    print(f"memory: {memory:.0f} MB; kept beside each original: {statistics.mean(kept) / 1e3:.0f} KB")
    if compare:
        floor, script = references.floor(sample, cores), alone(references.usual_script, sample)
        print(f"floor: {floor:.1f} a second; the pipeline takes {floor / rate:.1f} times as long")
        print(f"usual script: {script:.1f} a second; the pipeline is {rate / script:.2f} times as fast")
        with tempfile.TemporaryDirectory() as scratch:
            alone(references.export_efficientnet, network := Path(scratch, "efficientnet.onnx"))
            tuned = references.tuned_script(list(islice(cycle(files), photographs)), cores, network)
        print(f"tuned script: {tuned:.1f} a second; the pipeline is {rate / tuned:.2f} times as fast")
        with warm_stack(1, originals) as stack:
            slower = (count := max(photographs // 8, 1)) / screen(stack, originals, count)[1]
        print(f"one core: {slower:.1f} a second; {cores} cores give {rate / slower:.2f} times that")


if __name__ == "__main__":
    typer.run(main)
