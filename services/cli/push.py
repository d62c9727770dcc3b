"""`retinaq push` and `retinaq forget`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinaq.services.cli.operations import Yes
from retinaq.services.cli.options import DataDir
from retinaq.services.cli.remote import DEMO_SITE, Certificate, ServerUrl, Token
from retinaq.services.client.terminal import plain_console
from retinaq.shared.errors import OperatorError
from retinaq.shared.refusal import Refusal

if TYPE_CHECKING:
    from rich.console import Console

    from retinaq.services.client.server import Server
    from retinaq.shared.runtime.backend import Backend

Site = Annotated[str | None, typer.Option(help="The server's site for batches that name none.")]


def push(
    server: ServerUrl = None,
    token: Token = None,
    certificate: Certificate = None,
    site: Site = None,
    data_dir: DataDir = None,
) -> None:
    """Send this machine's patients, readings and follow-up to the programme's server, and take back its decisions."""
    from retinaq.services.client import pushing
    from retinaq.services.client.exchanging import Report, in_words
    from retinaq.services.client.screening import progress_bars

    console = plain_console()
    with _both_ends(server, token, certificate, data_dir, console) as (backend, remote):
        consignment, report, sent = pushing.gather(backend, site, leave_out=DEMO_SITE), Report(), 0
        try:
            with progress_bars(console) as bars:
                bar = bars.add_task("Sending", total=len(consignment.files))
                for step in pushing.push(backend, remote, consignment, report):
                    bars.advance(bar, len(step.receipts))
                    sent += len(step.receipts) if step.sent else 0
        finally:
            total = len(consignment.files)
            if report.files == total:
                console.print(f"{server} has all {total} files, with their patients. {sent} were sent now.")
            elif report.files:
                console.print(f"{server} has {report.files} of {total} files. {sent} were sent now.")
            for line in in_words(report, consignment.cases):
                console.print(line)


def forget(
    patient: Annotated[list[str] | None, typer.Argument(help="The patients' IDs.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every patient whom the server confirms.")] = False,
    server: ServerUrl = None,
    token: Token = None,
    certificate: Certificate = None,
    site: Site = None,
    data_dir: DataDir = None,
    yes: Yes = False,
) -> None:
    """Remove patients from this machine, once the programme's server confirms that it has all of their record."""
    from retinaq.services.client import forgetting, pushing
    from retinaq.services.client.exchanging import Report
    from retinaq.shared.register.details import composed

    if everyone == bool(patient):
        raise Refusal("Give the patients' IDs, or --all.")
    console, named = plain_console(), {composed(identifier.strip()) for identifier in patient or ()}
    with _both_ends(server, token, certificate, data_dir, console) as (backend, remote):
        with backend.database.read() as connection:
            records = [
                one for one in forgetting.all_patients(connection, DEMO_SITE) if everyone or one.identifier in named
            ]
        if unknown := named - {record.identifier for record in records}:
            raise Refusal(f"No patient here has the ID {', '.join(sorted(unknown))}. Nobody was removed.")
        for record in [] if everyone else records:
            console.print(" · ".join(filter(None, (record.identifier, record.name, record.site))))
        if not yes:
            typer.confirm(f"Remove {len(records)} patients from this machine, once {server} confirms them?", abort=True)
        consignment, report = pushing.gather(backend, site, leave_out=DEMO_SITE), Report()
        outcomes = list(forgetting.forget(backend, remote, consignment, records, report))
    kept = [f"{record.identifier} stays: {reason}." for record, reason in outcomes if reason]
    console.print(f"Removed {len(outcomes) - len(kept)} of {len(outcomes)} patients from this machine.")
    if kept:
        raise OperatorError("\n".join([*report.faults, *kept]))


@contextmanager
def _both_ends(
    server: str | None, token: str | None, certificate: Path | None, data_dir: Path | None, console: "Console"
) -> Iterator[tuple["Backend", "Server"]]:
    from retinaq.services.client.server import Server
    from retinaq.services.stack.attach import open_backend

    if not (server and token):
        raise Refusal("Give the programme's --server and a --token for it.")
    with closing(Server(server, token, certificate, console.print)) as remote, open_backend(data_dir) as backend:
        yield backend, remote
