"""A multipart body, one part at a time, so that memory and open files stay flat however much it holds."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from werkzeug import Request
from werkzeug.sansio import multipart

from retinaq.shared.refusal import Refusal

_READ_BYTES = 2**18
_IN_MEMORY_BYTES = 2 * 2**20  # hundreds of uploads may be waiting for their senders


@dataclass(frozen=True)
class Part:
    """`content` is at its start, and is closed when the next part is asked for."""

    name: str
    filename: str | None
    content: IO[bytes]
    size: int


def read_parts(request: Request) -> Iterator[Part]:
    events = _events(request)
    for event in events:
        if isinstance(event, multipart.File | multipart.Field):
            with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as content:
                for data in events:
                    assert isinstance(data, multipart.Data)
                    content.write(data.data)
                    if not data.more_data:
                        break
                size = content.tell()
                content.seek(0)
                yield Part(event.name, getattr(event, "filename", None), content, size)


def _events(request: Request) -> Iterator[multipart.Event]:
    boundary = request.mimetype_params.get("boundary")
    if request.mimetype != "multipart/form-data" or not boundary:
        raise Refusal("Send the files as multipart/form-data.")
    decoder = multipart.MultipartDecoder(boundary.encode(), max_form_memory_size=4 * _READ_BYTES)
    while True:
        try:
            event = decoder.next_event()
        except ValueError:
            raise Refusal("The multipart body is cut short or malformed. Send it again.") from None
        if isinstance(event, multipart.Epilogue):
            return
        if isinstance(event, multipart.NeedData):
            decoder.receive_data(request.stream.read(_READ_BYTES) or None)
        else:
            yield event
