"""One part of the stack each, against the PostgreSQL, Redis and S3 store in the settings."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from retinaq.services.cli.options import ModelDir, Workers
from retinaq.shared.domain import Stage
from retinaq.shared.errors import OperatorError

if TYPE_CHECKING:
    from retinaq.services.stack.supervisor import Program
    from retinaq.shared.runtime.settings import Settings

_GRACE_SECONDS = 25  # to finish what is in hand, inside the 30 that Kubernetes allows
_SHORTEST_SECRET = 32


def migrate() -> None:
    """Create or upgrade the database, make the bucket, and make RETINAQ_ADMIN_TOKEN the administrator's."""
    from retinaq.services.access.bootstrap import ensure_administrator
    from retinaq.services.stack.attach import open_backend

    token = _shared_settings("admin_token").admin_token.get_secret_value()
    with open_backend(create=True) as backend, backend.database.write() as connection:
        first = ensure_administrator(connection, token)
    typer.echo("The database and the bucket are ready.")
    if first:  # the password itself is not printed, since a job's output is kept where many can read it
        typer.echo("To sign in as admin, get a password with `retinaq users password admin`.")


def web(
    host: Annotated[str, typer.Option(help="The address to listen on. Put TLS in front of it.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
) -> None:
    """Run one web server: intake, the API and the worklist."""
    from retinaq.services.stack import processes

    settings = _shared_settings("secret_key")
    with processes.listen(host, port) as listener:
        _supervise(processes.web(settings, listener, grace=_GRACE_SECONDS))


def worker(
    stage: Annotated[list[Stage] | None, typer.Option(help="Repeat it for several.", show_default="all")] = None,
    workers: Workers = None,
    model_dir: ModelDir = None,
) -> None:
    """Run the workers of the chosen stages."""
    from retinaq.services.stack import processes

    settings = _shared_settings().replace(workers=workers, model_dir=model_dir)
    _supervise(*processes.workers(settings, stage or list(Stage), grace=_GRACE_SECONDS))


def dispatcher() -> None:
    """Run the dispatcher, which feeds the queues from the backlog."""
    from retinaq.services.stack import processes

    _supervise(processes.dispatcher(_shared_settings()))


def receiver(
    host: Annotated[str, typer.Option(help="The address to listen on. DICOM is not encrypted.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 11112,
) -> None:
    """Run one DICOM receiver, with the AE title RETINAQ."""
    from retinaq.services.stack import processes

    settings = _shared_settings()
    with processes.listen(host, port) as listener:
        _supervise(processes.receiver(settings, listener))


def _shared_settings(*secrets: str) -> "Settings":
    from retinaq.shared.runtime.settings import Settings

    settings = Settings.load()
    needed = ("database_url", "redis_url", "s3_url", "s3_access_key", "s3_secret_key", *secrets)
    if missing := [f"RETINAQ_{name.upper()}" for name in needed if not getattr(settings, name)]:
        raise OperatorError(f"Set {', '.join(missing)}. On one machine, `retinaq up` needs none of them.")
    for name in secrets:
        if len(getattr(settings, name)) < _SHORTEST_SECRET:
            raise OperatorError(f"RETINAQ_{name.upper()} is too short. Make one with `openssl rand -hex 32`.")
    return settings


def _supervise(*programs: "Program") -> None:
    from retinaq.services.stack.supervisor import Supervisor, stop_on_signals
    from retinaq.shared.runtime.logs import configure_logs

    configure_logs("supervisor")
    stop_on_signals()
    with Supervisor() as supervisor:
        supervisor.start(*programs)
        supervisor.await_start(supervisor.loading)
        while True:
            supervisor.tend()
            time.sleep(0.2)
