"""Sending files to a batch, and only those that it lacks."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched

from retinaq.services.client.server import Server
from retinaq.services.intake.schemas import Announcement, Description, Fingerprint, Receipt
from retinaq.services.intake.sources import Source
from retinaq.shared.photographs import UnreadablePhotograph, read_header
from retinaq.shared.register.details import Details

# Small enough that a dropped connection costs little, and large enough that commits and round trips do too.
_FILES_A_REQUEST = 16
_BYTES_A_REQUEST = 12 * 2**20
_FILES_A_QUESTION = 64
_SAMPLE = 16
_SAMPLE_SEARCH = 1000  # cameras export reports and viewers beside their photographs


@dataclass(frozen=True)
class Outgoing:
    """`sha256` spares reading the file to ask whether the server has it."""

    source: Source
    details: Details | None = None
    sha256: str | None = None

    def announcement(self) -> Announcement:
        try:
            sha256 = self.sha256 or hashlib.sha256(self.source.read()).hexdigest()
        except UnreadablePhotograph as error:
            return self.rejection(error)
        return Announcement(file=self.source.path, details=self.details, sha256=sha256)

    def rejection(self, error: UnreadablePhotograph) -> Announcement:
        return Announcement(file=self.source.path, details=self.details, size=self.source.size, rejected=str(error))


@dataclass(frozen=True)
class Step:
    """Some files that now have jobs, and whether they had to be `sent`."""

    receipts: list[Receipt]
    sent: bool


def sample(sources: Sequence[Source]) -> list[Fingerprint]:
    """The photographs that go first, by which the server knows an upload that it has seen before."""
    found = []
    for source in sources[:_SAMPLE_SEARCH]:
        with suppress(UnreadablePhotograph):
            read_header(io.BytesIO(data := source.read()))
            found.append(Fingerprint(file=source.path, sha256=hashlib.sha256(data).hexdigest()))
        if len(found) == _SAMPLE:
            break
    return found


def send(server: Server, batch: int, files: Sequence[Outgoing], *, resumed: bool, bulk: bool = True) -> Iterator[Step]:
    """Unless they are `bulk`, files go one to a request, and so ahead of other work."""
    for some in batched(files, _FILES_A_QUESTION):
        missing = list(some)
        if resumed:
            held = server.announce(batch, [file.announcement() for file in missing])
            yield Step([receipt for receipt in held if receipt], sent=False)
            missing = [file for file, receipt in zip(missing, held, strict=True) if not receipt]
        for request in _requests(missing, _FILES_A_REQUEST if bulk else 1):
            yield Step(_upload(server, batch, request, bulk), sent=True)


def _requests(files: Sequence[Outgoing], most: int) -> Iterator[list[Outgoing]]:
    request: list[Outgoing] = []
    for file in files:
        if len(request) == most or (request and sum(f.source.size for f in [*request, file]) > _BYTES_A_REQUEST):
            yield request
            request = []
        request.append(file)
    if request:
        yield request


def _upload(server: Server, batch: int, files: Sequence[Outgoing], bulk: bool) -> list[Receipt]:
    readable, rejected = [], []
    for file in files:
        try:
            readable.append((Description(file=file.source.path, details=file.details), file.source.read()))
        except UnreadablePhotograph as error:
            rejected.append(file.rejection(error))
    receipts = server.upload(batch, readable, bulk) if readable else []
    return receipts + (list(filter(None, server.announce(batch, rejected))) if rejected else [])
