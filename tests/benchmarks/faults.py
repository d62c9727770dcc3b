"""The long fault run: `python -m tests.benchmarks.faults [--photographs N] [--seed N] [--sqlite]`."""

import tempfile
from pathlib import Path

import typer

from tests.faults.fault_run import FAULTS, fault_run


def main(photographs: int = 1000, seed: int = 0, sqlite: bool = False):
    faults = [fault for fault in FAULTS if not (sqlite and fault == "postgresql")]
    with tempfile.TemporaryDirectory() as folder:
        report = fault_run(Path(folder), photographs, faults, postgresql=not sqlite, seed=seed)
    for fault, caught, seconds in report.recovery:
        print(f"{fault:12} caught {caught} jobs, and recovered in {seconds:4.1f} s")
    print(
        f"{photographs} photographs: {report.lost} lost, {report.duplicated} duplicated, {report.failed} failed, "
        f"{report.changed} unlike the calm run, which had {report.distinct} distinct results"
    )
    raise typer.Exit(bool(report.lost or report.duplicated or report.failed or report.changed))


if __name__ == "__main__":
    typer.run(main)
