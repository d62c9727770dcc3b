"""`retinaq push`."""

from contextlib import closing
from typing import Annotated

import typer

from retinaq.services.cli.options import DataDir
from retinaq.services.cli.remote import DEMO_SITE, Certificate, ServerUrl, Token
from retinaq.shared.refusal import Refusal


def push(
    server: ServerUrl = None,
    token: Token = None,
    certificate: Certificate = None,
    site: Annotated[str | None, typer.Option(help="The server's site for batches that name none.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Send this machine's batches, patients and corrections to the programme's server, urgent patients first."""
    from retinaq.services.client import pushing
    from retinaq.services.client.screening import progress_bars
    from retinaq.services.client.server import Server
    from retinaq.services.client.terminal import plain_console
    from retinaq.services.stack.attach import open_backend

    if not (server and token):
        raise Refusal("Give the programme's --server and a --token for it.")
    console = plain_console()
    with closing(Server(server, token, certificate, console.print)) as remote, open_backend(data_dir) as backend:
        consignment = pushing.gather(backend, site, leave_out=DEMO_SITE)
        sent = 0
        with progress_bars(console) as bars:
            bar = bars.add_task("Sending", total=len(consignment.files))
            for step in pushing.push(backend, remote, consignment):
                bars.advance(bar, len(step.receipts))
                sent += len(step.receipts) if step.sent else 0
    console.print(f"{server} has all {len(consignment.files)} files, with their patients. {sent} were sent now.")
