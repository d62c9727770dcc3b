"""Taking what a sender says of photographs and patients. What a statement leaves unsaid stays as it was."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, bindparam, exists, select, update

from retinaq.services.intake import batch_warnings
from retinaq.services.intake.lowered import report_lowered, unconfirmed_sender
from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.schemas import PatientRow
from retinaq.shared.database import register as tables
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.register import entries
from retinaq.shared.register.corrections.mending import Mending
from retinaq.shared.register.corrections.restating import restate
from retinaq.shared.register.details import HISTORY, PARTICULARS, Details, Identity, differences
from retinaq.shared.register.enrolment import Register
from retinaq.shared.register.entries import KEPT, Entry, NewEntry
from retinaq.shared.register.file_names import NamePattern

_JOBS = (
    select(*jobs.c["id", "path", "identity", "episode_id"], episodes.c.patient_id)
    .select_from(jobs.outerjoin(episodes))
    .order_by(jobs.c.id)
)
_EPISODES_OF = (
    select(*jobs.c["id", "episode_id"]).where(jobs.c.id.in_(bindparam("jobs", expanding=True))).order_by(jobs.c.id)
)
_IN_BATCH = jobs.c.batch_id + 0  # the sum keeps the planner on a patient's few jobs, and off the batch's many
_ENTRIES = tables.entries.c


@dataclass(frozen=True)
class _Photograph:
    """A job, with what each source says of it."""

    id: int
    path: str
    episode_id: int | None
    patient_id: int | None
    identity: Identity
    from_name: Details

    @cached_property
    def given(self) -> Details:
        return self.identity.as_given(self.from_name)

    @cached_property
    def owner(self) -> str | None:
        is_corrected = self.identity.corrected.said()
        return (self.identity.resolve(self.from_name) if is_corrected else self.given).patient

    @property
    def is_as_given(self) -> bool:
        """Whether it is still with the person whom its sender means, if under another ID."""
        given = self.given
        renamed = given.patient in self.identity.former_ids and not differences(self.identity.corrected, given)
        return renamed or given.patient in (None, self.owner)

    def restated(self, said: Details) -> "_Photograph":
        earlier = self.identity.stated
        if said.patient and self.given.patient not in (None, said.patient):
            earlier = Details(**earlier.said("eye", "captured_on"))
        stated = said.over(earlier).without(*KEPT)
        new = replace(self, identity=self.identity.changed(stated=stated))
        if new.is_as_given:
            return new
        return replace(self, identity=self.identity.changed(stated=stated.without(*PARTICULARS)))


class _Row(NamedTuple):
    """What is said with a photograph, and the entries that its job has so far."""

    job_id: int
    episode_id: int
    patient: str | None
    said: Details
    own: Sequence[Entry] = ()


class Statements:
    """One batch's statements within one transaction. `close` triages the episodes whose history they changed."""

    def __init__(self, register: Register, batch: Row[Any]) -> None:
        self._register, self._connection = register, register.connection
        self._batch, self._batch_id = batch, batch.id
        self._pattern = NamePattern(batch.pattern)
        self._mending = Mending(register, unconfirmed_by=unconfirmed_sender(batch))

    def close(self) -> None:
        report_lowered(self._connection, self._batch, self._mending.finish())
        self._mending = Mending(self._register, unconfirmed_by=unconfirmed_sender(self._batch))

    def await_photograph(self, identity: Identity, details: Details) -> Identity:
        """Let a new photograph meet the row that came before it. The row's date, if it has one, is the photograph's."""
        waiting = [entry for entry in self._rows_of(details.patient) if not differences(entry.details, details)]
        if len(waiting) != 1:
            return identity
        [entry] = waiting
        if entry.details.captured_on:
            return identity.changed(stated=identity.stated.over(Details(captured_on=entry.details.captured_on)))
        unphotographed = (episodes.c.id == entry.episode_id) & ~exists().where(jobs.c.episode_id == episodes.c.id)
        day = details.captured_on or now().date()
        self._connection.execute(update(episodes).where(unphotographed).values(started_on=day))
        return identity

    def of_new_photographs(self, new: Iterable[tuple[Row[Any], str | None, Details]]) -> None:
        """Each is a job, its patient's ID, and what was said with it."""
        self._keep([_Row(job.id, job.episode_id, patient, said) for job, patient, said in new if job.episode_id])

    def of_photographs(self, statements: Mapping[int, Details], *, hold: bool = False) -> None:
        """Take a new word on jobs that are there. With `hold`, a change of patient waits for a person."""
        restated, own_entries = {}, self._entries_by_job(list(statements))
        for before in self._photographs(jobs.c.id.in_(statements)):
            said = statements[before.id]
            after = before.restated(said)
            if hold and before.owner not in (None, after.owner):
                self._hold(before, said)
                continue
            if hold:
                batch_warnings.settle(self._connection, Kind.WAITING_CHANGE, before.id)
            said = self._take_along(before, after, said, own_entries[before.id])
            restated[before.id] = after, said
        restate(self._mending, {id_: after.identity.stated for id_, (after, _) in restated.items()})
        own_entries, rows = self._entries_by_job(list(restated)), []
        for job_id, episode_id in self._connection.execute(_EPISODES_OF, {"jobs": list(restated)}).all():
            after, said = restated[job_id]
            if after.is_as_given and episode_id:
                rows.append(_Row(job_id, episode_id, after.given.patient, said, own_entries[job_id]))
            elif after.given.patient:
                self._keep(rows)  # first, since it looks at what they have entered
                rows = []
                self._keep_overruled(after, said, own_entries[job_id])
        self._keep(rows)
        self.close()

    def of_patients(self, rows: Sequence[PatientRow]) -> None:
        """Take rows by their IDs. A patient who has no photograph gets an episode all the same."""
        rows_by_id, photographs_by_id = defaultdict(list), defaultdict(list)
        for row in rows:
            rows_by_id[row.details.patient].append(row)
        for photograph in self._photographs(jobs.c.id.in_(self._jobs_that_may_be(rows_by_id.keys() - {None}))):
            if photograph.is_as_given:
                for identifier in {photograph.given.patient, photograph.owner} - {None}:
                    photographs_by_id[identifier].append(photograph)
        statements: dict[int, Details] = {}
        for identifier, own in rows_by_id.items():
            for row in own:
                theirs = _fitting(row, photographs_by_id[identifier])
                if not row.alone and len({photograph.patient_id for photograph in theirs}) > 1:
                    self._keep_for_each(row.details, theirs)
                elif theirs and not row.alone and _is_one_visit(own):
                    for photograph in theirs:
                        whose = Details(patient=photograph.given.patient, folder=photograph.given.folder)
                        said = whose.over(row.details.without("patient"))
                        statements[photograph.id] = said.over(statements.get(photograph.id, Details()))
                else:
                    self._keep_row(row.details, theirs[-1].episode_id if theirs else None)
        self.of_photographs(statements)

    def _keep_for_each(self, details: Details, photographs: Sequence[_Photograph]) -> None:
        """A row fits several people who share its ID. It can raise the alarm for each, and takes nothing from any."""
        alarming = [name for name in HISTORY if entries.concerns(Details(**details.said(name)))]
        said = Details(**details.said(*alarming, "notes"))
        own_entries = self._entries_by_job([photograph.id for photograph in photographs])
        self._keep(
            [_Row(p.id, p.episode_id, p.given.patient, said, own_entries[p.id]) for p in photographs if p.episode_id]
        )
        if details.phone:
            unreachable = patients.c.id.in_({one.patient_id for one in photographs}) & patients.c.phone.is_(None)
            self._connection.execute(update(patients).where(unreachable).values(phone=details.phone))

    def _take_along(self, before: _Photograph, after: _Photograph, said: Details, own: Sequence[Entry]) -> Details:
        """History stays with its patient, unless the row that gave it is mended and gives it again."""
        for entry in own:
            if entry.identifier != before.given.patient:
                continue
            concerns = entries.concerns(entry.details)
            if after.given.patient != entry.identifier:
                goes = bool(concerns) and concerns <= entries.concerns(said)
            elif goes := entry.episode_id == before.episode_id and after.given.captured_on != before.given.captured_on:
                said = said.over(entry.details)
            if goes:
                entries.remove(self._connection, entry)
                self._mending.touch([entry.episode_id])
        return said

    def _keep(self, rows: Sequence[_Row]) -> None:
        """Enter photographs' rows. Their answers also mend what the batch said of these patients with no photograph."""
        rows = [row for row in rows if row.said.said(*KEPT)]
        if not rows:
            return
        episode_ids, strays = {row.episode_id for row in rows}, defaultdict(list)
        for stray in entries.without_photograph(self._connection, episode_ids, self._batch_id):
            strays[stray.episode_id].append(stray)
        new, amendments = [], []
        for job_id, episode_id, patient, said, own in rows:
            details = Details(patient=patient, **said.said(*KEPT))
            if entry := next((entry for entry in own if entry.episode_id == episode_id), None):
                amendments.append((entry, details))
            else:
                new.append(NewEntry(episode_id, self._batch_id, job_id, details))
            for stray in strays[episode_id]:
                amendments.append((stray, Details(**said.said(*HISTORY, *stray.details.said("notes")))))
        entries.write(self._connection, new, amendments)
        self._mending.touch(episode_ids)

    def _keep_overruled(self, photograph: _Photograph, said: Details, own: Sequence[Entry]) -> None:
        """A person gave the photograph to someone else. Its row still speaks of the patient whom it names."""
        patient = photograph.given.patient
        if entry := next((entry for entry in own if entry.identifier == patient), None):
            entries.amend(self._connection, entry, Details(**said.said(*KEPT)))
            self._mending.touch([entry.episode_id])
        elif (concerns := entries.concerns(said)) or self._rows_of(patient):
            self._keep_row(Details(patient=patient).over(said).without("eye"))
            if concerns:
                message = (
                    f"The manifest gives {photograph.path} to patient {patient}, with "
                    f"{' and '.join(sorted(concerns))}. A person has given that photograph to "
                    f"{photograph.owner or 'nobody'}, so this history is {patient}'s alone. "
                    f"If they are one person, correct the ID of {patient}."
                )
                self._warn(Problem(kind=Kind.CONTRADICTION, message=message, job=photograph.id, patient=patient))

    def _hold(self, photograph: _Photograph, said: Details) -> None:
        batch_warnings.settle(self._connection, Kind.WAITING_CHANGE, photograph.id)
        if said.patient:
            self._keep_row(said.without("eye"))
            message = (
                f"The manifest now gives {photograph.path} to patient {said.patient}, but that photograph was taken as "
                f"{photograph.owner}'s. It stays theirs until a person moves it."
            )
            self._warn(Problem(kind=Kind.WAITING_CHANGE, message=message, job=photograph.id, patient=said.patient))

    def _keep_row(self, details: Details, photographed_in: int | None = None) -> None:
        """Enter a row that has no photograph of its own."""
        if not details.patient:  # it raises a concern, and a name is all that there is to go by
            named = {field: str(value) for field, value in details.said(*PARTICULARS).items()}
            details = Details(**details.said(*HISTORY, "captured_on"), notes=named | details.notes)
            same = [entry for entry in self._entries(_ENTRIES.identifier.is_(None)) if entry.details == details]
        else:
            same = [entry for entry in self._rows_of(details.patient) if _is_same_row(entry.details, details)]
        if same:
            episode_id = same[0].episode_id
            entries.amend(self._connection, same[0], details)
            self._take_particulars(episode_id, same[0].details, details)
        else:
            day = details.captured_on or now().date()
            joined = None if details.captured_on else photographed_in
            episode_id = joined or self._register.enrol(details, day)
            entries.add(self._connection, episode_id, self._batch_id, None, details)
        self._mending.touch([episode_id])

    def _take_particulars(self, episode_id: int, before: Details, after: Details) -> None:
        if news := {name: value for name, value in after.said(*PARTICULARS).items() if value != getattr(before, name)}:
            whose = select(episodes.c.patient_id).where(episodes.c.id == episode_id).scalar_subquery()
            self._connection.execute(update(patients).where(patients.c.id == whose).values(news))

    def _warn(self, problem: Problem) -> None:
        batch_warnings.add(self._connection, self._batch_id, [problem])

    def _jobs_that_may_be(self, identifiers: Collection[str | None]) -> list[int]:
        """The batch's jobs under these IDs, and those whose patient has had another."""
        here = (patients.c.site_id == self._register.site_id) & patients.c.identifier.in_(identifiers)
        theirs = (
            select(jobs.c.id).select_from(patients.join(episodes).join(jobs)).where(here, self._batch_id == _IN_BATCH)
        )
        renamed = select(jobs.c.id).where(jobs.c.batch_id == self._batch_id, jobs.c.identity.contains('"former_ids"'))
        return [*self._connection.scalars(theirs), *self._connection.scalars(renamed)]

    def _photographs(self, which: ColumnElement[bool]) -> list[_Photograph]:
        rows = self._connection.execute(_JOBS.where(which))
        return [
            _Photograph(r.id, r.path, r.episode_id, r.patient_id, Identity.load(r.identity), self._pattern.read(r.path))
            for r in rows
        ]

    def _entries(self, *which: ColumnElement[bool]) -> list[Entry]:
        return entries.find(self._connection, _ENTRIES.batch_id == self._batch_id, *which)

    def _rows_of(self, patient: str | None) -> list[Entry]:
        return entries.rows_of(self._connection, self._batch_id, patient) if patient else []

    def _entries_by_job(self, job_ids: Sequence[int]) -> dict[int | None, list[Entry]]:
        found = defaultdict(list)
        for entry in entries.find(self._connection, _ENTRIES.job_id.in_(job_ids)):
            found[entry.job_id].append(entry)
        return found


def _fitting(row: PatientRow, photographs: Sequence[_Photograph]) -> list[_Photograph]:
    """Those under the row's ID that are not plainly someone else's. A row may mend what an earlier row said."""
    can_mend = not row.alone and len({photograph.patient_id for photograph in photographs}) == 1
    return [p for p in photographs if not differences(p.identity.embedded if can_mend else p.given, row.details)]


def _is_one_visit(rows: Sequence[PatientRow]) -> bool:
    first = rows[0].details
    return all(_is_same_row(first, row.details) for row in rows)


def _is_same_row(one: Details, other: Details) -> bool:
    return not differences(one, other) and len({one.captured_on, other.captured_on} - {None}) <= 1
