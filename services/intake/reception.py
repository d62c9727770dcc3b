"""Turning files into jobs: each is checked, stored, given its patient and queued."""

import hashlib
import io
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from typing import IO, Any, Self

from sqlalchemy import Connection, Row

from retinaq.services.intake import batch_warnings
from retinaq.services.intake.batches import lock_batch
from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.schemas import Announcement, Receipt
from retinaq.services.intake.sources import Source
from retinaq.services.intake.statements import Statements
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Status
from retinaq.shared.errors import Outage
from retinaq.shared.jobs.backlog import NewJob, add_jobs, find_jobs
from retinaq.shared.photographs import Origin, Subject, UnreadablePhotograph, read_header
from retinaq.shared.photographs.limits import check_file_size
from retinaq.shared.register.details import Details, Identity
from retinaq.shared.register.enrolment import Register
from retinaq.shared.register.entries import KEPT
from retinaq.shared.register.erased import Marks
from retinaq.shared.register.file_names import NamePattern
from retinaq.shared.runtime.backend import Backend

_FILES_A_COMMIT, _MOST_ROWS_A_COMMIT = 32, 128
_STEP_SECONDS = 0.09
_EARLIEST_DAY = date(2005, 1, 1)  # a camera whose clock was never set, or has run down, says a day before this
_ERASED = "its patient has been erased; to screen them afresh, start a new batch"
type _Held = dict[tuple[str, str], Row[Any]]  # jobs by path and SHA-256


@dataclass
class Arrival:
    """A file that has a stored original or a rejection or, when it was only announced, neither."""

    path: str
    sha256: str
    size: int
    stated: Details | None = None
    original_key: str | None = None
    rejection: str = ""
    camera: str | None = None
    embedded: Details = field(default_factory=Details)
    origin: Origin = field(default_factory=Origin)
    receipt: Receipt | None = None
    impossible_day: date | None = None

    @classmethod
    def unread(cls, path: str, size: int, reason: str, stated: Details | None) -> Self:
        """A file whose bytes were never read. Its size and the reason stand in for them, so it too has one job."""
        return cls(path, hashlib.sha256(f"{size} {reason}".encode()).hexdigest(), size, stated, rejection=reason)

    def refuse_as_erased(self, mark: str) -> None:
        """It gets a job that says so, under a name that tells nothing. Its original is deleted as a repeat's is."""
        self.path, self.sha256, self.rejection = f"erased-{mark[:12]}", mark, _ERASED
        self.stated, self.embedded, self.camera = Details(unknown=("eye", "patient")), Details(), None
        self.origin = Origin()

    def drop_impossible_days(self) -> None:
        """A day in the future would keep the patient off the recall list, and one long ago out of their episode."""
        latest = now().date() + timedelta(days=1)  # it is already tomorrow further east
        if (day := self.embedded.captured_on) and not _EARLIEST_DAY <= day <= latest:
            self.embedded, self.impossible_day = self.embedded.without("captured_on"), day
        if self.stated and (day := self.stated.captured_on):
            self.impossible_day = day if day > latest else None
            self.stated = self.stated.without("captured_on") if day > latest else self.stated


class Reception:
    """One request's files. Leaving it by an error removes the originals that no job can have."""

    def __init__(self, backend: Backend, batch: Row[Any], *, hold: bool = False, sender_id: int | None = None) -> None:
        """With `hold`, what would give a photograph to another patient waits for a person."""
        self._hold = hold
        self._sender_id = sender_id  # a user
        self._backend = backend
        self._batch = batch
        self._pattern = NamePattern(batch.pattern)
        self._offered = 0  # how many of the arrivals the database has been asked to take
        self.arrivals: list[Arrival] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._delete([arrival.original_key for arrival in self.arrivals[self._offered :]])

    def take(self, path: str, content: IO[bytes], size: int, stated: Details | None) -> None:
        try:
            check_file_size(size)
        except UnreadablePhotograph as error:
            self.arrivals.append(Arrival.unread(path, size, str(error), stated))
            return
        arrival = Arrival(path, hashlib.file_digest(content, "sha256").hexdigest(), size, stated)  # type: ignore[call-overload]
        try:
            header = read_header(content)
        except UnreadablePhotograph as error:
            arrival.rejection, arrival.embedded, arrival.camera = str(error), _embedded(error.subject), error.camera
        else:
            arrival.embedded, arrival.camera = _embedded(header.subject), header.camera
            arrival.origin = header.origin
            arrival.original_key = self._backend.store.put_original(content)
        self.arrivals.append(arrival)

    def take_source(self, source: Source, stated: Details | None) -> None:
        try:
            data = source.read()
        except UnreadablePhotograph as error:
            self.arrivals.append(Arrival.unread(source.path, source.size, str(error), stated))
        else:
            self.take(source.path, io.BytesIO(data), len(data), stated)

    def note(self, file: Announcement) -> None:
        rejection = file.rejected
        try:
            check_file_size(file.size or 1)
        except UnreadablePhotograph as error:
            rejection = str(error)
        if rejection:
            self.arrivals.append(Arrival.unread(file.file, file.size, rejection, file.details))
        else:
            self.arrivals.append(Arrival(file.file, file.sha256 or "", file.size, file.details))

    def commit_some(self) -> None:
        """Let grading start on a long request's files while the rest are still arriving."""
        if len(self.arrivals) - self._offered >= _FILES_A_COMMIT:
            self.commit()

    def commit(self, *, alone: bool = False, again: bool = False) -> None:
        """Make the new arrivals durable. `again` also takes the details since stated for the earlier ones."""
        start, size = 0 if again else self._offered, _FILES_A_COMMIT
        while some := self.arrivals[start : start + size]:
            start += len(some)
            fresh = [arrival for arrival in some if arrival.original_key and not arrival.receipt]
            self._backend.store.flush(str(arrival.original_key) for arrival in fresh)
            with self._backend.database.write() as connection:
                began = time.monotonic()
                self._batch, _ = lock_batch(connection, self._batch.id)
                self._offered = max(self._offered, start)
                held, rejected = self._record(connection, some, alone)
            if not fresh:  # a manifest's rows are mostly quick, and the gap between two steps would take as long
                fitting = int(size * _STEP_SECONDS / max(time.monotonic() - began, 1e-6))
                size = max(_FILES_A_COMMIT, min(fitting, 2 * size, _MOST_ROWS_A_COMMIT))
            self._backend.broker.wake({f"outcome {Status.REJECTED}": rejected} if rejected else None)
            for arrival in some:
                if job := held.get((arrival.path, arrival.sha256)):
                    arrival.receipt = Receipt(id=job.id, file=job.path, status=job.status)
            self._delete([a.original_key for a in fresh if a.original_key != held[a.path, a.sha256].original_key])

    def _record(self, connection: Connection, some: Sequence[Arrival], alone: bool) -> tuple[_Held, int]:
        """The jobs of these arrivals, and how many new ones are rejected."""
        register = Register(connection, self._batch.site_id)
        statements = Statements(register, self._batch)
        if Marks.exist(connection):
            marks = Marks(connection)
            for arrival in some:
                if marks.has_file(self._batch.id, arrival.path, arrival.sha256):
                    arrival.refuse_as_erased(marks.of_file(self._batch.id, arrival.path, arrival.sha256))
        held = find_jobs(connection, self._batch.id, (arrival.path for arrival in some))
        distinct = {(arrival.path, arrival.sha256): arrival for arrival in some}
        for arrival in some:
            arrival.drop_impossible_days()
        if stated := {held[key].id: a.stated for key, a in distinct.items() if key in held and a.stated is not None}:
            statements.of_photographs(stated, hold=self._hold)
        new = [a for key, a in distinct.items() if key not in held and (a.original_key or a.rejection)]
        added = add_jobs(
            connection, self._batch.id, [self._enrolled(register, statements, a) for a in new], alone=alone
        )
        self._note_new(connection, statements, list(zip(new, added, strict=True)))
        statements.close()
        return held | {(job.path, job.sha256): job for job in added}, sum(bool(a.rejection) for a in new)

    def _note_new(
        self, connection: Connection, statements: Statements, new: Sequence[tuple[Arrival, Row[Any]]]
    ) -> None:
        identified, doubts, said = set(), [], []
        for arrival, job in new:
            patient = Identity.load(job.identity).resolve(self._pattern.read(job.path)).patient
            said.append((job, patient, arrival.stated or Details()))
            if patient:
                identified.add((job.path, patient))
            if arrival.impossible_day and not job.captured_on:
                message = (
                    f"{job.path} is dated {arrival.impossible_day}, which cannot be right, so the day of the upload "
                    "is used. Set the camera's clock."
                )
                doubts.append(Problem(kind=Kind.IMPOSSIBLE_DATE, message=message, job=job.id))
        statements.of_new_photographs(said)
        if identified:
            batch_warnings.settle_by_arrival(connection, self._batch.id, identified)
        batch_warnings.add(connection, self._batch.id, doubts)

    def _enrolled(self, register: Register, statements: Statements, arrival: Arrival) -> NewJob:
        stated, from_name = (arrival.stated or Details()).without(*KEPT), self._pattern.read(arrival.path)
        by_folder = self._batch.site is None or self._pattern.may_misread(arrival.path)
        identity = Identity(stated=stated, embedded=arrival.embedded, by_folder=by_folder)
        identity = statements.await_photograph(identity, identity.resolve(from_name))
        details = identity.resolve(from_name)
        episode_id, original_key = None, None if arrival.rejection else arrival.original_key
        if details.patient or original_key:  # a stray document is nobody's to read
            episode_id = register.enrol(details, details.captured_on or now().date())
        return NewJob(
            arrival.path,
            arrival.sha256,
            arrival.size,
            original_key,
            arrival.rejection,
            episode_id,
            details.eye,
            arrival.camera,
            details.captured_on,
            columns={"uploaded_by": self._sender_id, "identity": identity.dump(), **asdict(arrival.origin)},
        )

    def _delete(self, keys: Sequence[str | None]) -> None:
        with suppress(Outage):  # an object without a job does no harm, and `retinaq check` finds it
            for key in filter(None, keys):
                self._backend.store.delete(key)


def _embedded(subject: Subject | None) -> Details:
    """What a DICOM file says. Without an ID its particulars are a stand-in's, which many patients share."""
    said = Details(**asdict(subject)) if subject else Details()
    return said if said.patient else Details(**said.said("eye", "captured_on"))
