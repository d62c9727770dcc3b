"""Reading photograph files: what they are, whether they are within the limits, and their pixels."""

from typing import TYPE_CHECKING

from retinaq.shared.photographs.header import Format, Header, Origin, Subject, read_header
from retinaq.shared.photographs.limits import UnreadablePhotograph

if TYPE_CHECKING:
    from retinaq.shared.photographs.decoding import Decoded, decode

__all__ = ["Decoded", "Format", "Header", "Origin", "Subject", "UnreadablePhotograph", "decode", "read_header"]


def __getattr__(name: str) -> object:
    """The decoders load on first use: the web server and the command line only read headers."""
    if name not in ("Decoded", "decode"):
        raise AttributeError(name)
    from retinaq.shared.photographs import decoding

    return getattr(decoding, name)
