"""Reviewed photographs and their clinicians' grades, in the layout that `retinaq train` reads."""

import hmac
import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from sqlalchemy import select

from retinaq.services.worklist.reports import Report
from retinaq.shared.database.batches import jobs
from retinaq.shared.domain import Status
from retinaq.shared.photographs import read_header
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.tables.writing import csv_lines
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.reading import EyeReading, Gradability

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Outlet(io.RawIOBase):
    """Where an archive is written, to be sent on a piece at a time."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: "ReadableBuffer") -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def training_zip(backend: Backend, reports: Iterable[Report], secret: str) -> Iterator[bytes]:
    """images/ and labels.csv. Files and patients get opaque names, but each original is copied whole."""
    outlet = _Outlet()
    labels: list[tuple[object, ...]] = [("file", "grade", "dme", "eye", "gradable", "group")]
    with zipfile.ZipFile(outlet, "w") as archive:
        for report in reports:
            for photograph, eye in _labelled(report):
                with backend.database.read() as connection:
                    key = connection.scalar(select(jobs.c.original_key).where(jobs.c.id == int(photograph.id)))
                if key is None:
                    continue  # erased while the export ran
                data = backend.store.get(key)
                file = f"images/{photograph.id}.{read_header(io.BytesIO(data)).format.name.lower()}"
                archive.writestr(file, data)
                gradable = eye.gradability is Gradability.GRADABLE
                dme = eye.dme if photograph.macula_visible else None
                labels.append((file, eye.grade, dme, photograph.eye, gradable, _group(report, secret)))
                yield outlet.drain()
        archive.writestr("labels.csv", "".join(csv_lines(labels)))
    yield outlet.drain()


def _labelled(report: Report) -> Iterator[tuple[Photograph, EyeReading]]:
    """The photographs that an eye's reading is true of. A poor one beside a good one says nothing, and is left out."""
    for side, result in report.decision.eyes.items():
        eye = result.reading
        own = [p for p in report.photographs if p.eye is side and p.status in (Status.GRADED, Status.UNGRADABLE)]
        for photograph in own:
            if photograph.side_in_conflict or eye.gradability is Gradability.ABSENT:
                continue
            if eye.gradability is Gradability.UNGRADABLE or photograph.status is Status.GRADED or len(own) == 1:
                yield photograph, eye


def _group(report: Report, secret: str) -> str:
    who = f"patient {report.episode.patient_id}" if report.episode.patient_id else f"episode {report.episode.id}"
    return "p" + hmac.digest(secret.encode(), who.encode(), "sha256")[:8].hex()
