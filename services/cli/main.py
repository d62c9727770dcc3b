"""The `retinaq` command and its subcommands."""

import sys
from importlib import metadata
from typing import Annotated

import typer

from retinaq.services.cli import cluster, operations
from retinaq.services.cli.evaluate import evaluate
from retinaq.services.cli.push import forget, push
from retinaq.services.cli.screen import screen
from retinaq.services.cli.train import train
from retinaq.services.cli.up import up
from retinaq.services.cli.users import users
from retinaq.services.client.terminal import harmless
from retinaq.shared.errors import OperatorError, Outage

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"retinaq {metadata.version('retinaq')}")
        raise typer.Exit


@app.callback()
def retinaq(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Screen fundus photographs for diabetic retinopathy."""


for everyday in (up, screen, push, forget, train, evaluate):
    app.command()(everyday)
app.add_typer(users, name="users", rich_help_panel="Operations")
for command in (
    operations.status,
    operations.backup,
    operations.restore,
    operations.check,
    operations.erase,
    operations.regrade,
):
    app.command(rich_help_panel="Operations")(command)
for part in (cluster.migrate, cluster.web, cluster.worker, cluster.dispatcher, cluster.receiver):
    app.command(rich_help_panel="On several machines")(part)


def main() -> None:
    try:
        app(prog_name="retinaq")
    except (OperatorError, Outage) as error:
        sys.exit(harmless(f"retinaq: {error}"))
    except OSError as error:
        sys.exit(harmless(f"retinaq: {error.filename}: {error.strerror}" if error.filename else f"retinaq: {error}"))


if __name__ == "__main__":
    main()
