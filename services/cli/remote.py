"""The options of the commands that talk to a server."""

from pathlib import Path
from typing import Annotated

import typer

_PANEL = "Another server"
DEMO_SITE = "Synthetic demo"

ServerUrl = Annotated[str | None, typer.Option(metavar="URL", help="Its address.", rich_help_panel=_PANEL)]
Token = Annotated[
    str | None,
    typer.Option(
        envvar="RETINAQ_TOKEN", help="An API token. The variable keeps it out of `ps`.", rich_help_panel=_PANEL
    ),
]
Certificate = Annotated[
    Path | None, typer.Option(help="Its PEM certificate, if that is self-signed.", rich_help_panel=_PANEL)
]
