"""Changing whose photograph it is, or of which eye. Triage follows in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, func, select, update

from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import calls, reviews
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.domain import Laterality
from retinaq.shared.jobs.backlog import retriage_all
from retinaq.shared.refusal import Conflict, Refusal
from retinaq.shared.register import entries
from retinaq.shared.register.details import PARTICULARS, Details, Identity, differences
from retinaq.shared.register.enrolment import Register
from retinaq.shared.register.file_names import NamePattern

_JOBS = (
    select(jobs, batches.c.pattern, episodes.c.patient_id)
    .join(batches, batches.c.id == jobs.c.batch_id)
    .outerjoin(episodes, episodes.c.id == jobs.c.episode_id)
    .order_by(jobs.c.id)
)


@dataclass(frozen=True)
class _Change:
    job: Row[Any]
    identity: Identity
    details: Details

    @property
    def day(self) -> date:
        return self.details.captured_on or self.job.created_at.date()


def details_of(job: Row[Any], identity: Identity | None = None) -> Details:
    """All that is known of a job's photograph. The row must have its batch's `pattern`."""
    return (identity or Identity.load(job.identity)).resolve(NamePattern(job.pattern).read(job.path))


def correct_photograph(register: Register, job_id: int, patient: str | None, eye: Laterality | None) -> None:
    """Give one photograph another patient or eye. The particulars and history of its old patient stay with them."""
    [job] = _jobs(register.connection, jobs.c.id == job_id)
    identity = Identity.load(job.identity)
    if patient and patient != details_of(job).patient:
        identity = identity.moved(patient)
    corrected = Details(patient=patient, eye=eye).over(identity.corrected)
    _apply(register, [_change(job, identity.changed(corrected=corrected))], withdrawn=False)


def correct_patient(register: Register, episode_id: int, patient: str) -> int:
    """Put right the ID of a whole episode, which takes its particulars and history along. Returns its episode."""
    connection = register.connection
    episode = connection.execute(select(episodes).where(episodes.c.id == episode_id)).one()
    record = connection.execute(select(patients).where(patients.c.id == episode.patient_id)).first()
    word = Details(patient=patient, **_particulars(record))
    own = _jobs(connection, jobs.c.episode_id == episode_id)
    _declare(register, own, word)
    moved = connection.scalar(select(jobs.c.episode_id).where(jobs.c.id.in_([job.id for job in own])).limit(1))
    return moved or episode_id


def decide_identity(register: Register, patient_id: int, new_id: str | None, adopt: bool = False) -> None:
    """Settle who came under a known ID: someone else, who gets `new_id`, or the known patient.

    The known patient keeps their particulars, unless they are to `adopt` the ones that came later.
    """
    connection = register.connection
    record = connection.execute(select(patients).where(patients.c.id == patient_id, patients.c.variant > 0)).first()
    if record is None:
        raise Conflict("This patient's identity is not in doubt.")
    particulars = _particulars(record)
    if new_id and any(differences(holder, record) for holder in register.namesakes(new_id)[:1]):
        raise Refusal(f"The ID {new_id} is someone else's. A different person needs an ID of their own.")
    if new_id is None:
        known = register.namesakes(record.identifier)[0]
        particulars = _particulars(known) | particulars if adopt else particulars | _particulars(known)
        connection.execute(update(patients).where(patients.c.id == known.id).values(particulars))
    # Out of the way, so that nothing is matched to this record while its photographs leave it.
    connection.execute(update(patients).where(patients.c.id == patient_id).values(identifier="", variant=patient_id))
    word = Details(patient=new_id or record.identifier, **particulars)
    _declare(register, _jobs(connection, episodes.c.patient_id == patient_id), word)
    heir = register.patient(word, batch_id=0)
    connection.execute(update(episodes).where(episodes.c.patient_id == patient_id).values(patient_id=heir))
    connection.execute(delete(patients).where(patients.c.id == patient_id))
    _retriage_patients(connection, {heir})


def restate(register: Register, stated: dict[int, Details]) -> None:
    """Take a manifest's new word on jobs that are already there. A person's corrections still outrank it."""
    changes = []
    for job in _jobs(register.connection, jobs.c.id.in_(stated)):
        identity = Identity.load(job.identity)
        if identity.stated != stated[job.id]:
            changes.append(_change(job, identity.changed(stated=stated[job.id])))
    _apply(register, changes, withdrawn=True)


def change_pattern(register: Register, batch_id: int, pattern: str) -> None:
    connection = register.connection
    before = {job.id: details_of(job) for job in _jobs(connection, jobs.c.batch_id == batch_id)}
    connection.execute(update(batches).where(batches.c.id == batch_id).values(pattern=pattern))
    changes = (_change(job, Identity.load(job.identity)) for job in _jobs(connection, jobs.c.batch_id == batch_id))
    _apply(register, [change for change in changes if change.details != before[change.job.id]], withdrawn=True)


def _jobs(connection: Connection, which: ColumnElement[bool]) -> Sequence[Row[Any]]:
    return connection.execute(_JOBS.where(which)).all()


def _particulars(record: Row[Any] | None) -> dict[str, Any]:
    return {name: getattr(record, name) for name in PARTICULARS if record and getattr(record, name)}


def _change(job: Row[Any], identity: Identity) -> _Change:
    return _Change(job, identity, details_of(job, identity))


def _declare(register: Register, own: Sequence[Row[Any]], word: Details) -> None:
    changes = [_change(job, Identity.load(job.identity).renamed(word, details_of(job).patient)) for job in own]
    _apply(register, changes, withdrawn=True, same_person=True)


def _apply(register: Register, changes: Sequence[_Change], *, withdrawn: bool, same_person: bool = False) -> None:
    """Move each job to where its new details lead.

    What was said of the old patient is `withdrawn` when it was a slip of the pen. When only a photograph was under
    the wrong patient, that patient and their history are real and stay.
    """
    if not changes:
        return
    connection = register.connection
    by_episode: dict[int | None, list[_Change]] = defaultdict(list)
    for change in changes:
        by_episode[change.job.episode_id].append(change)
    if withdrawn:
        _forget_particulars(connection, changes)
    touched = set(by_episode)
    for episode_id, own in by_episode.items():
        touched |= _move(register, episode_id, own, withdrawn, same_person or own[0].job.patient_id is None)
    for episode_id in by_episode:
        if episode_id:
            _drop_if_empty(connection, episode_id)
    for patient_id in {change.job.patient_id for change in changes} - {None}:
        _drop_if_unseen(register, patient_id, withdrawn)
    # A referable review keeps its patient's other episodes from being cleared, and may have changed hands.
    now_with = connection.scalars(select(episodes.c.patient_id).where(episodes.c.id.in_(touched - {None})))
    _retriage_patients(connection, {*now_with, *(change.job.patient_id for change in changes)}, touched)


def _retriage_patients(connection: Connection, patient_ids: set[int | None], also: Iterable[int | None] = ()) -> None:
    own = select(episodes.c.id).where(episodes.c.patient_id.in_(patient_ids - {None}))
    retriage_all(connection, [*also, *connection.scalars(own)])


def _move(
    register: Register, episode_id: int | None, own: Sequence[_Change], withdrawn: bool, same_person: bool
) -> set[int | None]:
    """Returns the episodes that the jobs are in afterwards."""
    connection = register.connection
    old_patient = own[0].job.patient_id
    new_patients = [
        old_patient if not withdrawn and _same_id(change) else register.patient(change.details, change.job.batch_id)
        for change in own
    ]
    # When every photograph goes to one patient, so do the episode's reviews and referrals.
    whole = (
        episode_id is not None
        and (withdrawn or old_patient is None)
        and (same_person or new_patients[0] == old_patient or not entries.holds_patient(connection, episode_id))
        and len(set(new_patients)) == 1
        and (new_patients[0] is not None or len(own) == 1)
        and _count_jobs(connection, jobs.c.episode_id == episode_id) == len(own)
    )
    this_episode = update(episodes).where(episodes.c.id == episode_id)
    spare, targets = episode_id if whole else None, set()
    for change, patient_id in zip(own, new_patients, strict=True):
        details = change.details
        target = register.join_episode(patient_id, change.day)
        if target is None and spare:
            target = spare
            connection.execute(this_episode.values(patient_id=patient_id, started_on=change.day))
        elif target is None and (patient_id or change.job.original_key):
            target = register.start_episode(patient_id, change.day)
        spare = None if target == spare else spare
        values = {"identity": change.identity.dump(), "eye": details.eye, "captured_on": details.captured_on}
        connection.execute(update(jobs).where(jobs.c.id == change.job.id).values(episode_id=target, **values))
        targets.add(target)
    if episode_id and same_person and target and episode_id not in targets:
        entries.move(connection, episode_id, target)
    if spare:
        connection.execute(this_episode.values(patient_id=new_patients[0]))
    return targets


def _same_id(change: _Change) -> bool:
    return change.details.patient == details_of(change.job).patient


def _count_jobs(connection: Connection, which: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).select_from(jobs.join(episodes)).where(which)).scalar_one()


def _forget_particulars(connection: Connection, changes: Sequence[_Change]) -> None:
    """A misspelt name that is put right must not conflict with itself."""
    by_patient = defaultdict(list)
    for change in changes:
        by_patient[change.job.patient_id].append(change)
    for patient_id, own in by_patient.items():
        if patient_id and _count_jobs(connection, episodes.c.patient_id == patient_id) == len(own):
            said = {name: None for change in own for name in details_of(change.job).said(*PARTICULARS)}
            if said:
                connection.execute(update(patients).where(patients.c.id == patient_id).values(said))


def _drop_if_empty(connection: Connection, episode_id: int) -> None:
    """An episode with no photographs stays in view if someone has read it, or if its history calls for a referral."""
    in_use = (exists().where(table.c.episode_id == episode_id) for table in (jobs, reviews, calls))
    empty = connection.execute(select(episodes).where(episodes.c.id == episode_id, *(~use for use in in_use))).first()
    if empty and entries.release(connection, episode_id):
        connection.execute(delete(episodes).where(episodes.c.id == episode_id))


def _drop_if_unseen(register: Register, patient_id: int, withdrawn: bool) -> None:
    connection = register.connection
    unseen = select(patients).where(patients.c.id == patient_id, ~exists().where(episodes.c.patient_id == patient_id))
    record = connection.execute(unseen).first()
    if record is None or (_particulars(record) and not (withdrawn or record.variant)):
        return
    connection.execute(delete(patients).where(patients.c.id == patient_id))
    if record.variant == 0 and (others := register.namesakes(record.identifier)):
        connection.execute(update(patients).where(patients.c.id == others[0].id).values(variant=0))
