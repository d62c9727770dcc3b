"""The time of results.csv for one large batch: `python -m tests.benchmarks.results_csv [--rows N]`."""

import typer

from retinaq.services.access.bootstrap import ensure_administrator
from tests.benchmarks.empty_backend import empty_backend
from tests.benchmarks.many_patients import store_programme
from tests.benchmarks.worklist import Stopwatch
from tests.support.jobs import write


def main(rows: int = 50_000):
    with empty_backend(False) as backend:
        write(backend, ensure_administrator, "token")
        store_programme(backend, rows // 2, rows // 2)
        print(f"{rows:,} rows; medians\n{'ms':>9} {'processor':>9} {'queries':>8}")
        Stopwatch(backend, "").time("GET", "/api/v1/batches/1/results.csv")


if __name__ == "__main__":
    typer.run(main)
