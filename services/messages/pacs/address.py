"""AE titles, and a PACS's URL: `dicom://TITLE@host:port`."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

OWN_TITLE = "RETINAQ"
SCHEME = "dicom://"
_TITLE = re.compile(r"[ -\[\]-~]{1,16}")  # ASCII, without the backslash


def checked_title(typed: str) -> str:
    """Spaces around a title do not count, and the case of its letters does."""
    if not _TITLE.fullmatch(title := typed.strip()):
        raise ValueError("an AE title has 1 to 16 plain letters, digits, spaces or punctuation, and no backslash")
    return title


@dataclass(frozen=True)
class Address:
    title: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> Self:
        """Raises ValueError."""
        parts = urlsplit(url)
        if not (parts.hostname and parts.port) or parts.path.strip("/") or parts.query or " " in parts.hostname:
            raise ValueError("it needs a host and a port, and nothing after them")
        return cls(checked_title(unquote(parts.netloc.rpartition("@")[0])), parts.hostname, parts.port)
