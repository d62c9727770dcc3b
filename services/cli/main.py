"""The `retinaq` command and its subcommands."""

import sys

import typer

from retinaq.services.cli import cluster, operations
from retinaq.services.cli.evaluate import evaluate
from retinaq.services.cli.push import push
from retinaq.services.cli.screen import screen
from retinaq.services.cli.train import train
from retinaq.services.cli.up import up
from retinaq.services.cli.users import users
from retinaq.shared.errors import OperatorError, Outage

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def retinaq() -> None:
    """Screen fundus photographs for diabetic retinopathy."""


for everyday in (up, screen, push, train, evaluate):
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
