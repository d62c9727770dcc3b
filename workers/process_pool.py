"""Run the pipeline over many files on every core, without the service around it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

from rich.console import Console
from rich.progress import track

from retinaq.shared.runtime.settings import usable_cores
from retinaq.workers.pipeline import Pipeline

_FEW = 24  # photographs that take less time than starting processes

_pipeline = cache(Pipeline)


def _call[Item, Result](work: Callable[[Pipeline, Item], Result], model_dir: Path | None, item: Item) -> Result:
    return work(_pipeline(model_dir), item)


def in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`work(item)` for each item, in order. It suits work that is done inside OpenCV, NumPy or ONNX Runtime."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        yield from pool.map(work, items)


def over_each[Item, Result](
    work: Callable[[Pipeline, Item], Result], items: Sequence[Item], model_dir: Path | None, doing: str
) -> list[Result]:
    """`work(pipeline, item)` for each item, in order, with a progress bar."""
    cores = usable_cores()
    show = partial(track, description=doing, total=len(items), console=Console(stderr=True), transient=True)
    if cores == 1 or len(items) <= _FEW:
        return list(show(map(partial(work, Pipeline(model_dir)), items)))
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        return list(show(pool.map(partial(_call, work, model_dir), items)))
