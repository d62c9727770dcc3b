"""Printing what came from files and people, without letting it command the terminal."""

import io
import re
import sys
from typing import IO, TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile(r"[\x7f-\x9f]")  # U+009B starts a command, as ESC [ does. No name is stored with an ESC.


def harmless(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


class _Harmless:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(harmless(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def plain_console() -> "Console":
    """One that prints names as they are, and a question mark for a letter that the terminal lacks."""
    from rich.console import Console

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    stream = cast(IO[str], _Harmless(sys.stdout))
    return Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)
