"""`retinaq evaluate`: measure a model against labelled photographs."""

from pathlib import Path
from typing import Annotated

import typer

from retinaq.shared.domain import Method
from retinaq.shared.errors import OperatorError

Tables = Annotated[list[Path], typer.Argument(exists=True, help="Tables of labels, or folders that hold a labels.csv.")]
NotFundus = Annotated[list[Path] | None, typer.Option(exists=True, help="A table of pictures that are no fundus.")]


def evaluate(
    tables: Tables,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the report.")] = Path("evaluation"),
    method: Annotated[list[Method] | None, typer.Option(help="Give it several times to compare methods.")] = None,
    fold: Annotated[int | None, typer.Option(help="Only the rows of this fold.")] = None,
    not_fundus: NotFundus = None,
    model_dir: Annotated[Path | None, typer.Option(help="A model folder, in place of the shipped one.")] = None,
) -> None:
    """Grade labelled photographs, and report the figures with their intervals, plots and the worst misses."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from retinaq.workers.evaluation import report
    from retinaq.workers.evaluation.verdict import verdict
    from retinaq.workers.labels import read_sets
    from retinaq.workers.model.folder import ModelFolder

    ModelFolder(model_dir).check()
    rows = [row for row in read_sets(tables) + read_sets(not_fundus or [], fundus=False) if fold in (None, row.fold)]
    if not rows:
        raise OperatorError(f"The tables have no photograph in fold {fold}.")
    methods = list(dict.fromkeys(method or [Method.DEFAULT]))
    by_set = report.evaluate(rows, methods, model_dir, out)
    for name, by_method in by_set.items():
        table = Table("", *methods, title=Text(name), box=None)
        for label in dict.fromkeys(label for figures in by_method.values() for label in figures):
            found = (figures.get(label) for figures in by_method.values())
            table.add_row(label, *(f"{f.value:.3f} ({f.low:.3f} to {f.high:.3f})" if f else "" for f in found))
        Console().print(table)
    typer.echo(f"The report is {out / 'report.html'}")
    for name, by_method in reversed(by_set.items()):  # all the sets together come last
        for each, figures in by_method.items():
            heading = [f"Set {name}, method {each}"] if len(by_set) * len(methods) > 1 else []
            conclusion, *grounds = verdict(figures)
            typer.echo("\n".join(["", *heading, *grounds, conclusion]))
