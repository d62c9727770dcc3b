"""Which of the centre's cases a laptop means, and whether its patient has been erased."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, select, update

from retinaq.services.http.roles import Caller
from retinaq.services.sync.schemas import File, Whose
from retinaq.shared.database import register as tables
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.refusal import NotFound
from retinaq.shared.register import entries
from retinaq.shared.register.details import Identity, differences
from retinaq.shared.register.enrolment import EPISODE_SPAN, Register
from retinaq.shared.register.erased import Marks

type _Job = Row[*tuple[Any, ...]]
_JOBS = select(*jobs.c["id", "sha256", "original_key", "episode_id", "identity"], patients.c.identifier).select_from(
    jobs.join(batches).outerjoin(episodes, episodes.c.id == jobs.c.episode_id).outerjoin(patients)
)


@dataclass
class Search:
    """One case's files and patient at the centre. Its site's register stays locked until the transaction ends."""

    connection: Connection
    caller: Caller
    case: Whose

    def __post_init__(self) -> None:
        batch = self.connection.execute(select(batches).where(batches.c.key == self.case.batch)).first()
        if batch is None or not self.caller.may_see(batch.site_id):
            raise NotFound("There is no such batch.")
        self.batch, self.register = batch, Register(self.connection, batch.site_id)

    def note_laptops_batches(self) -> None:
        """From now on an uploader's corrections to them lower no alarm. A push asks before it sends any file."""
        theirs = batches.c.key.in_({self.case.batch, *(file.batch for file in self.case.files)})
        unmarked = update(batches).where(theirs, ~batches.c.from_laptop, self.caller.site_filter(batches.c.site_id))
        self.connection.execute(unmarked.values(from_laptop=True))

    def job_of(self, file: File | None) -> _Job | None:
        """A file that could not be sent or stored has a rejected job, under a hash that stands in for its own."""
        if file is None:
            return None
        named = _JOBS.where(batches.c.key == file.batch, jobs.c.path == file.path)
        found = self.connection.execute(named.where(self.caller.site_filter(batches.c.site_id))).all()
        same = [job for job in found if job.sha256 == file.sha256] or [job for job in found if not job.original_key]
        return same[0] if same else None

    @cached_property
    def own_jobs(self) -> list[tuple[File, _Job]]:
        return [(file, job) for file in self.case.files if (job := self.job_of(file))]

    @property
    def has_every_file(self) -> bool:
        return len(self.own_jobs) + self._erased_files == len(self.case.files)

    @property
    def has_originals(self) -> bool:
        return all(job.original_key or not file.stored for file, job in self.own_jobs)

    def is_erased(self) -> bool:
        """A screening that began after the erasure is a new one. So is that of someone else who still has the ID."""
        if self._erased_files and not self.own_jobs:
            return True
        person = self.case.known
        if not (person.patient and self._marks):
            return False
        erased_at = self._marks.patient_erased_at(self.batch.site_id, self.batch.id, person)
        if erased_at is None:
            return False
        survivors = (one for one in self.register.namesakes(person.patient) if one.created_at < erased_at)
        is_a_survivor = not self._erased_files and any(not differences(one, person) for one in survivors)
        return self.case.created_at < erased_at and not is_a_survivor

    def episode_id(self) -> int | None:
        """Where the patient is. A photograph that the centre gave to someone else does not lead there."""
        person = self.case.known
        for _, job in self.own_jobs:
            theirs = person.patient in (None, job.identifier, *Identity.load(job.identity).former_ids)
            if job.episode_id and theirs:
                return int(job.episode_id)
        listed = (tables.entries.c.batch_id == self.batch.id) & (tables.entries.c.identifier == person.patient)
        for entry in entries.find(self.connection, listed, tables.entries.c.job_id.is_(None)):
            same = not differences(entry.details, person) if person.patient else entry.details.notes == person.notes
            if same and entry.details.captured_on == person.captured_on:
                return entry.episode_id
        if not (person.patient and person.captured_on):
            return None
        fitting = [one.id for one in self.register.namesakes(person.patient) if not differences(one, person)]
        visits = self.connection.execute(select(episodes).where(episodes.c.patient_id.in_(fitting[:1]))).all()
        return next((one.id for one in visits if abs(one.started_on - person.captured_on) <= EPISODE_SPAN), None)

    @cached_property
    def _marks(self) -> Marks | None:
        return Marks(self.connection) if Marks.exist(self.connection) else None

    @cached_property
    def _erased_files(self) -> int:
        if self._marks is None:
            return 0
        keys = {file.batch for file in self.case.files}
        found = select(*batches.c["key", "id"]).where(
            batches.c.key.in_(keys), self.caller.site_filter(batches.c.site_id)
        )
        ids = {batch.key: batch.id for batch in self.connection.execute(found)}
        files = (file for file in self.case.files if file.batch in ids)
        return sum(self._marks.has_file(ids[file.batch], file.path, file.sha256) for file in files)
