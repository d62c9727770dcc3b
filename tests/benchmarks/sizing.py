"""What a photograph costs each part, and so what a programme needs: `python -m tests.benchmarks.sizing FOLDER`.

It grades the folder's JPEG files on the real stack, with PostgreSQL, and prints two Markdown tables.
"""

import os
import tempfile
from itertools import cycle, islice
from pathlib import Path

import typer
from sqlalchemy import text

from retinaq.shared.domain import Stage
from tests.benchmarks.footprint import PARTS
from tests.support import servers
from tests.support.stack import descendants, up
from tests.support.uploads import await_batch, open_batch, upload

YEARS = (100_000, 10_000_000)
BUSY_SECONDS = 250 * 8 * 3600  # camps work 250 days of 8 hours
PEAK = 3  # the busiest hour, over the mean one
SINGLE = ("dispatcher", "redis", "postgresql")  # the parts that more machines do not speed up


def totals(stack, database):
    """Processor seconds by part and by stage, and bytes stored."""
    parts = {part: stack.processes(word) for part, word in PARTS.items() if word}
    (postmaster,) = descendants(os.getpid(), database.marker)
    parts["postgresql"] = [postmaster, *postmaster.children()]
    seconds = {part: sum(sum(process.cpu_times()[:4]) for process in found) for part, found in parts.items()}
    counters = stack.backend.broker.counters()
    seconds |= {f"workers, {stage} (elapsed)": counters[f"seconds {stage}"] for stage in Stage}
    with stack.backend.database.read() as connection:
        rows = connection.scalar(text("SELECT pg_database_size(current_database())"))
    return seconds, {"Object store": sum(item.size for item in stack.backend.store.list("")), "Database": rows}


def grade(stack, originals, count):
    batch = open_batch(stack.client)
    names = (f"{number // 2}_{('left', 'right')[number % 2]}.jpg" for number in range(count))
    upload(stack.client, batch, dict(zip(names, cycle(originals))))
    assert await_batch(stack.client, batch)["counts"]["failed"] == 0


def row(*cells):
    print("|", " | ".join(cells), "|")


def main(folder: Path, photographs: int = 400):
    originals = [path.read_bytes() for path in islice(sorted(folder.rglob("*.jp*g")), photographs)]
    with (
        tempfile.TemporaryDirectory() as data,
        servers.postgresql() as (database, _),
        up(Path(data), database_url=database.new_database()) as stack,
    ):
        grade(stack, originals, 40)
        before = totals(stack, database)
        grade(stack, originals, photographs)
        after = totals(stack, database)
    seconds, stored = (
        {name: (new[name] - old[name]) / photographs for name in new} for old, new in zip(before, after, strict=True)
    )

    row("Part", "ms of one core a photograph")
    row("---", "---")
    for part, cost in sorted(seconds.items()):
        row(part, f"{1000 * cost:.1f}")
    print()
    peaks = [PEAK * year / BUSY_SECONDS for year in YEARS]
    row("Photographs a year", *(f"{year:,}" for year in YEARS))
    row(*["---"] * 3)
    row("Photographs a second, at the peak", *(f"{peak:.2f}" for peak in peaks))
    for part in ("workers", "web", "minio", *SINGLE):
        row(f"Share of one core at the peak: {part}", *(f"{peak * seconds[part]:.2%}" for peak in peaks))
    for name, size in stored.items():
        row(f"{name}, GB a year", *(f"{year * size / 1e9:,.1f}" for year in YEARS))
    first = max(SINGLE, key=seconds.get)
    print(
        f"\nThe first bottleneck is the workers: one core grades {1 / seconds['workers']:.1f} photographs a second. "
        f"Of the parts that run once, {first} fills a core first, at {1 / seconds[first]:.0f} a second."
    )


if __name__ == "__main__":
    typer.run(main)
