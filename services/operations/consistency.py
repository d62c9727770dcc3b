"""Whether the database and the store agree."""

import hashlib
import heapq
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection, null, select

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.cameras import camera_profiles
from retinaq.shared.database.columns import now
from retinaq.shared.database.results import results
from retinaq.shared.errors import RefusedObject
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import ORIGINALS, PICTURES, PROFILES, MissingObject, StoredObject, unbundle

_ORPHAN_AGE = timedelta(days=1)  # a younger object may belong to an upload that is still under way


class Reference(NamedTuple):
    """An object that a row needs. An original has a recorded size and digest, and a camera's marks a digest."""

    key: str
    job_id: int | None  # none for a camera's marks
    size: int | None
    sha256: str | None

    def matches(self, data: bytes) -> bool:
        """An object is checked against its digest, or a bundle of pictures against its own checksums."""
        if self.sha256:
            return hashlib.sha256(data).hexdigest() == self.sha256
        try:
            return bool(unbundle(data))
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError):
            return False

    def fault(self, state: str) -> str:
        owner = f"job {self.job_id}" if self.job_id else "a camera's profile"
        return f"{owner}: {self.key} is {state}"


@dataclass
class Findings:
    objects: int = 0
    faults: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)


def references(connection: Connection) -> Iterator[Reference]:
    """Every object that a row needs, streamed in the order of the keys, which is also the order that S3 lists in."""
    by_bytes = "BINARY" if connection.dialect.name == "sqlite" else "C"
    for key, *rest in (
        (jobs.c.original_key, jobs.c.id, jobs.c.size, jobs.c.sha256),
        (results.c.pictures_key, results.c.job_id, null(), null()),
    ):
        query = select(key, *rest).where(key.is_not(None)).order_by(key.collate(by_bytes))
        with connection.execute(query.execution_options(yield_per=1000)) as rows:
            yield from map(Reference._make, rows)
    marks = select(camera_profiles.c.marks_key).where(camera_profiles.c.marks_key.is_not(None)).distinct()
    for key in sorted(connection.scalars(marks)):
        yield Reference(key, None, None, key.removeprefix(PROFILES))


def check(backend: Backend, *, deep: bool = False) -> Findings:
    """Walk both sides in step, so that memory stays flat. A `deep` check also reads every object back."""
    findings = Findings()
    stored = (item for prefix in (ORIGINALS, PICTURES, PROFILES) for item in backend.store.list(prefix))
    key_of = attrgetter("key")
    with backend.database.read() as connection:
        # The rows are read first: an object is written before its row, so none of theirs can be yet to come.
        both: Iterator[Reference | StoredObject] = iter(heapq.merge(references(connection), stored, key=key_of))
        for key, group in groupby(both, key_of):
            *needs, last = group
            if isinstance(last, Reference):
                findings.faults.append(last.fault("missing"))
            elif needs and isinstance(need := needs[0], Reference):
                findings.objects += 1
                if need.size not in (None, last.size) or (deep and not _reads_back(backend, need)):
                    findings.faults.append(need.fault("damaged"))
            elif last.modified < now() - _ORPHAN_AGE:
                findings.orphans.append(key)
    return findings


def _reads_back(backend: Backend, reference: Reference) -> bool:
    try:
        return reference.matches(backend.store.get(reference.key))
    except (MissingObject, RefusedObject):
        return False
