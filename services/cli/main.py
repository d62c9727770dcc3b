"""The `retinaq` command and its subcommands."""

import importlib
import importlib.util
import sys

import typer

from retinaq.services.cli import cluster, operations
from retinaq.shared.errors import OperatorError, Outage

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def retinaq() -> None:
    """Screen fundus photographs for diabetic retinopathy."""


for name in ("up", "screen", "push", "train", "evaluate", "users"):
    if importlib.util.find_spec(f"retinaq.services.cli.{name}"):
        found = getattr(importlib.import_module(f"retinaq.services.cli.{name}"), name)
        app.add_typer(found, name=name) if isinstance(found, typer.Typer) else app.command()(found)
for command in (
    operations.status,
    operations.backup,
    operations.restore,
    operations.check,
    operations.erase,
    operations.regrade,
):
    app.command(rich_help_panel="Operations")(command)
for part in (cluster.migrate, cluster.web, cluster.worker, cluster.dispatcher):
    app.command(rich_help_panel="On several machines")(part)


def main() -> None:
    try:
        app(prog_name="retinaq")
    except (OperatorError, Outage) as error:
        sys.exit(f"retinaq: {error}")
    except OSError as error:
        sys.exit(f"retinaq: {error.filename}: {error.strerror}" if error.filename else f"retinaq: {error}")


if __name__ == "__main__":
    main()
