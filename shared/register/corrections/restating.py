"""What a mended manifest, or another pattern of file names, does to photographs that are already there.

Findings and their referrals go with each photograph, and history stays with its patient. When all of an episode's
photographs go to one patient and nothing else holds it, its ID was mistyped, and the episode goes along.
A person's corrections outrank both, and either is taken back by sending the earlier one again.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import batched
from types import SimpleNamespace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.register import entries
from retinaq.shared.register.corrections.mending import Mending
from retinaq.shared.register.corrections.photographs import details_of, find_jobs
from retinaq.shared.register.details import PARTICULARS, Details, Identity, differences
from retinaq.shared.register.file_names import NamePattern
from retinaq.shared.register.namesakes import marks

_IDS_A_QUERY = 1000


@dataclass(frozen=True)
class _Change:
    job: Row[Any]
    identity: Identity
    before: Details
    after: Details

    @property
    def day(self) -> date:
        return self.after.captured_on or self.job.created_at.date()

    @property
    def only_adds(self) -> bool:
        """Whether it says more of the same patient and day, and takes nothing back but a telephone number."""
        before, after = (details.said_except("eye", "phone") for details in (self.before, self.after))
        same_visit = all(before.get(name) == after.get(name) for name in ("patient", "captured_on"))
        return same_visit and all(after.get(name) == value for name, value in before.items())


def restate(mending: Mending, stated: Mapping[int, Details]) -> None:
    """Take a manifest's new word on these jobs."""
    changes = []
    for job in find_jobs(mending.connection, jobs.c.id.in_(stated)):
        identity = Identity.load(job.identity)
        if identity.stated != stated[job.id]:
            restated = identity.changed(stated=stated[job.id])
            changes.append(_Change(job, restated, details_of(job, identity), details_of(job, restated)))
    _apply(mending, changes)


def read_names_again(mending: Mending, job_ids: Collection[int], old_pattern: str | None) -> None:
    """Identify these jobs by their batch's pattern, where it says something else than `old_pattern` did."""
    changes, old = [], NamePattern(old_pattern)
    for ids in batched(sorted(job_ids), _IDS_A_QUERY):
        for job in find_jobs(mending.connection, jobs.c.id.in_(ids)):
            identity = Identity.load(job.identity)
            changes.append(_Change(job, identity, identity.resolve(old.read(job.path)), details_of(job)))
    _apply(mending, [change for change in changes if change.before != change.after])


def _apply(mending: Mending, changes: Sequence[_Change]) -> None:
    staying, of_the_patient = list[_Change](), list[_Change]()
    for change in changes:
        only_the_eye = change.before.said_except("eye") == change.after.said_except("eye")
        (staying if only_the_eye else of_the_patient).append(change)
    _forget_particulars(mending.connection, of_the_patient)
    records = _patients_of(mending.connection, of_the_patient)
    by_episode: dict[int | None, list[_Change]] = defaultdict(list)
    for change in of_the_patient:
        stays = _stays(mending, change, records.get(change.job.patient_id))
        (staying if stays else by_episode[change.job.episode_id]).append(change)
    mending.leave_in_place([(change.job, change.identity, change.after) for change in staying])
    went_to = {episode_id: _move(mending, episode_id, own) for episode_id, own in by_episode.items()}
    # Only now is it known which episodes were left empty, and which had their photographs exchanged for others.
    for episode_id, target in went_to.items():
        if episode_id and target and _can_be_folded(mending, episode_id, target):
            mending.merge(episode_id, target)


def _patients_of(connection: Connection, changes: Sequence[_Change]) -> dict[int, SimpleNamespace]:
    """Their records by id, read at once. Unlike rows, these copies can take what `_stays` adds to the database."""
    if not changes:
        return {}
    theirs = select(patients).where(patients.c.id.in_({change.job.patient_id for change in changes} - {None}))
    return {row.id: SimpleNamespace(**row._asdict()) for row in connection.execute(theirs)}


def _stays(mending: Mending, change: _Change, record: SimpleNamespace | None) -> bool:
    """Take a change that gives no reason to move the photograph. Matching it afresh could pick another with its ID."""
    if record is None or not change.only_adds or differences(record, change.after):
        return False
    if record.variant and marks(change.after) - marks(record):  # it may now say which of an ID's people is meant
        others = [known for known in mending.register.namesakes(record.identifier) if known.id != record.id]
        if any(marks(known) & marks(change.after) and not differences(known, change.after) for known in others):
            return False
    vars(record).update(mending.register.fill_gaps(record, change.after))  # for their next photograph
    return True


def _move(mending: Mending, episode_id: int | None, own: Sequence[_Change]) -> int | None:
    """Returns the other episode to which they all went, if there is one."""
    connection, old_patient, day = mending.connection, own[0].job.patient_id, min(change.day for change in own)
    owners = [mending.register.patient(change.after) for change in own]
    mending.mistake(old_patient)
    if episode_id and len(set(owners)) == 1 and _count(connection, jobs.c.episode_id == episode_id) == len(own):
        same_person = old_patient in (None, owners[0])
        stays = entries.holds_patient(connection, episode_id) or mending.is_marked(episode_id)
        may_go = same_person or (owners[0] is not None and not stays)
        if old_patient is None or (may_go and mending.register.join_episode(owners[0], day) is None):
            episode_id = mending.hand_over(episode_id, owners[0], day)
            moved = {job.id: job for job in find_jobs(connection, jobs.c.id.in_([change.job.id for change in own]))}
            own = [replace(change, job=moved[change.job.id]) for change in own]
            if owners[0] is None:
                for change in own:
                    mending.place(change.job, change.identity, episode_id)
                return None
    targets = set()
    for change, owner in zip(own, owners, strict=True):
        target = mending.episode_for(change.job, owner, change.day)
        mending.place(change.job, change.identity, target)
        targets.add(target)
    return targets.pop() if len(targets) == 1 and episode_id not in targets else None


def _can_be_folded(mending: Mending, episode_id: int, target: int) -> bool:
    """What was told to one patient, or came of their referral, never passes to another who is already known."""
    connection = mending.connection
    both = select(*episodes.c["id", "patient_id"]).where(episodes.c.id.in_([episode_id, target]))
    owners = {row.id: row.patient_id for row in connection.execute(both)}
    if len(owners) < 2 or owners[target] is None or _count(connection, jobs.c.episode_id == episode_id):
        return False
    is_anothers = owners[episode_id] != owners[target]
    if is_anothers and (mending.has_been_followed_up(episode_id) or mending.must_keep_alarm(episode_id)):
        return False
    return entries.release(connection, episode_id)


def _count(connection: Connection, which: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).select_from(jobs.join(episodes)).where(which)).scalar_one()


def _forget_particulars(connection: Connection, changes: Sequence[_Change]) -> None:
    """A misspelt name that is put right must not conflict with itself."""
    by_patient = defaultdict(list)
    for change in changes:
        by_patient[change.job.patient_id].append(change)
    said = {
        patient_id: frozenset(name for change in own for name in change.before.said(*PARTICULARS))
        for patient_id, own in by_patient.items()
    }
    if not (patient_ids := [patient_id for patient_id, names in said.items() if patient_id and names]):
        return
    photographs = select(episodes.c.patient_id, func.count()).join_from(jobs, episodes).group_by(episodes.c.patient_id)
    alike = defaultdict(list)
    for patient_id, count in connection.execute(photographs.where(episodes.c.patient_id.in_(patient_ids))).all():
        if count == len(by_patient[patient_id]):
            alike[said[patient_id]].append(patient_id)
    for names, ids in alike.items():
        connection.execute(update(patients).where(patients.c.id.in_(ids)).values(dict.fromkeys(names)))
