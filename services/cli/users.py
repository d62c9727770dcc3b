"""`retinaq users`: the way back in for an administrator who is locked out."""

from typing import Annotated

import typer

from retinaq.services.cli.options import DataDir
from retinaq.shared.errors import OperatorError

users = typer.Typer(no_args_is_help=True, help="Recover a user's access. Users are added on the Users page.")


@users.command()
def password(username: Annotated[str, typer.Argument(help="Such as admin.")], data_dir: DataDir = None) -> None:
    """Give a user a new random password, print it, and end their sessions."""
    from retinaq.services.access.passwords import reset_password
    from retinaq.services.stack.attach import open_backend

    with open_backend(data_dir) as backend, backend.database.write() as connection:
        new = reset_password(connection, username)
    if new is None:
        raise OperatorError(f"There is no user called {username}.")
    typer.echo(new)
