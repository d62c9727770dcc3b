"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DataDir = Annotated[
    Path | None,
    typer.Option(help="Where database, photographs and secrets are kept.", show_default="~/.local/share/retinaq"),
]
ModelDir = Annotated[
    Path | None, typer.Option(help="A folder from `retinaq train`, to serve in place of the shipped models.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Worker processes.", show_default="one a core, up to 8")]
