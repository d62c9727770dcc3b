"""One file sent in pieces, over a link that would never carry it whole. They wait in the store until all have come."""

import hashlib
import io
import tempfile
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Row

from retinaq.services.http.fields import Query
from retinaq.services.intake import uploads
from retinaq.services.intake.multipart import Part
from retinaq.services.intake.schemas import Description, Receipts
from retinaq.shared.errors import DiskFull, Outage
from retinaq.shared.photographs.limits import MAX_FILE_BYTES
from retinaq.shared.refusal import Conflict, Refusal
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject, Store, StoredObject, pieces_prefix

MAX_PIECE_BYTES = 8 << 20


class Place(Query):
    offset: int = Field(ge=0, description="Of the piece's first byte in the file.")


class Received(BaseModel):
    received: int = Field(description="Send the next piece from this offset.")


class Completion(Description):
    bulk: bool = Field(False, description="Keeps the file from going ahead of other work.")


class Pieces:
    """Those of one file in one batch."""

    def __init__(self, store: Store, batch: Row[Any], sha256: str) -> None:
        self._store, self._batch, self._sha256 = store, batch, sha256
        self._prefix = f"{pieces_prefix(sha256)}{batch.id}-"

    def add(self, offset: int, data: bytes) -> None:
        if offset + len(data) > MAX_FILE_BYTES:
            raise Refusal(f"The file is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
        if not self._store.has_room():
            raise DiskFull
        self._store.put(f"{self._prefix}{offset:010}", data)

    def received(self) -> int:
        """How many of the file's first bytes have come, with no gap."""
        end = 0
        for piece in self._store.list(self._prefix):
            if self._offset(piece) <= end:
                end = max(end, self._offset(piece) + piece.size)
        return end

    def complete(self, backend: Backend, completion: Completion) -> Receipts:
        """Join the pieces, and take the file as if it had been uploaded whole."""
        pieces, size = list(self._store.list(self._prefix)), self.received()
        if not pieces or any(self._offset(piece) > size for piece in pieces):
            raise Conflict(f"Only the first {size} bytes have come. Send the rest.")
        with tempfile.TemporaryFile() as file:
            for piece in pieces:
                file.seek(self._offset(piece))
                with suppress(MissingObject):  # the digest shows it
                    file.write(self._store.get(piece.key))
            file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() != self._sha256:
                self._discard(pieces)
                raise Conflict("The pieces do not make a file with this SHA-256. Send them again from the start.")
            file.seek(0)
            description = completion.model_dump_json(exclude={"bulk"}, exclude_unset=True)
            fields = [_field("descriptions", f"[{description}]"), _field("bulk", str(completion.bulk))]
            receipts = uploads.receive(backend, self._batch, [*fields, Part("file", "photograph", file, size)])
        self._discard(pieces)
        return receipts

    def _offset(self, piece: StoredObject) -> int:
        return int(piece.key.removeprefix(self._prefix))

    def _discard(self, pieces: list[StoredObject]) -> None:
        with suppress(Outage):  # the dispatcher sweeps what is left
            for piece in pieces:
                self._store.delete(piece.key)


def _field(name: str, value: str) -> Part:
    return Part(name, None, io.BytesIO(data := value.encode()), len(data))
