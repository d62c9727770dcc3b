"""What a person can put right. Each says what becomes of readings, history and referrals, and each can be undone."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Row, func, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.domain import Laterality
from retinaq.shared.refusal import Conflict, Refusal
from retinaq.shared.register.corrections import undoing
from retinaq.shared.register.corrections.mending import Lowered, Mending
from retinaq.shared.register.corrections.photographs import find_jobs
from retinaq.shared.register.details import PARTICULARS, Details, Identity, differences
from retinaq.shared.register.enrolment import Register, day_of
from retinaq.shared.register.look_alikes import look_alikes


class Operation(StrEnum):
    MOVE_PHOTOGRAPH = "move-photograph"
    DETACH_PHOTOGRAPH = "detach-photograph"
    CHANGE_EYE = "change-eye"
    CORRECT_ID = "correct-id"
    SAME_PERSON = "same-person"
    DIFFERENT_PERSON = "different-person"


@dataclass(frozen=True)
class Corrected:
    id: int | None
    """By which it is undone. None when it changed nothing."""
    episode_id: int | None
    """Where the photographs are now."""
    known_before: bool
    """Whether that episode's patient was in the register already."""
    lowered: list[Lowered]


def move_photograph(register: Register, job_id: int, patient: str, eye: Laterality | None = None) -> Corrected:
    """One photograph is another patient's.

    Readings: what was found on it goes along, where it can raise the episode and never clear it. Both episodes are to
    be read again, and the old one keeps what was found on the photographs that stay.
    History: stays with the old patient, as do their particulars, calls and outcomes.
    Referrals: the new patient gets the one that the finding calls for. The old one is withdrawn once nothing is left
    that calls for it. From an unidentified episode, everything goes along.
    """
    [job] = find_jobs(register.connection, jobs.c.id == job_id)
    if patient == job.identifier:
        return change_eye(register, job_id, eye)
    identity = _with_eye(Identity.load(job.identity).moved(patient), eye)

    def steps(mending: Mending) -> int | None:
        owner = register.patient(Details(patient=patient))
        if job.episode_id and job.patient_id is None:
            mending.place(job, identity, job.episode_id)
            return mending.hand_over(job.episode_id, owner, day_of(job))
        target = mending.episode_for(job, owner, day_of(job))
        mending.place(job, identity, target)
        return target

    return _correct(register, Operation.MOVE_PHOTOGRAPH, _scope_of(job, patient), steps)


def detach_photograph(register: Register, job_id: int) -> Corrected:
    """One photograph is not this patient's, and nobody knows whose. It is moved to an unidentified episode."""
    [job] = find_jobs(register.connection, jobs.c.id == job_id)
    if job.patient_id is None:
        raise Conflict("This photograph has no patient.")

    def steps(mending: Mending) -> int | None:
        target = mending.episode_for(job, None, day_of(job))
        mending.place(job, Identity.load(job.identity).moved(None), target)
        return target

    return _correct(register, Operation.DETACH_PHOTOGRAPH, _scope_of(job), steps)


def change_eye(register: Register, job_id: int, eye: Laterality | None) -> Corrected:
    """One photograph is of the other eye or, if `eye` is as stated, is of that eye whatever its picture suggests.

    Readings: what was found on it is now of that eye, and the episode is to be read again.
    History and referrals: unchanged.
    """
    [job] = find_jobs(register.connection, jobs.c.id == job_id)
    identity = _with_eye(Identity.load(job.identity), eye)
    if eye and eye is job.eye and job.result_id:
        identity = identity.model_copy(update={"confirmed_eye": eye})

    def steps(mending: Mending) -> int | None:
        mending.place(job, identity, job.episode_id)
        return job.episode_id

    return _correct(register, Operation.CHANGE_EYE, _scope_of(job), steps)


def correct_id(register: Register, episode_id: int, patient: str) -> Corrected:
    """A whole episode was entered under the wrong ID. It is still the same person's.

    Readings, history, referrals, calls and particulars all go along. If that patient has an episode within 30 days,
    the two become one, which is to be read again and keeps the more pressing referral.
    """
    connection = register.connection
    episode = connection.execute(select(episodes).where(episodes.c.id == episode_id)).one()
    record = connection.execute(select(patients).where(patients.c.id == episode.patient_id)).first()
    former_id = record.identifier if record else None
    person = Details(patient=patient, **_particulars(record))

    def steps(mending: Mending) -> int:
        if patient == former_id:
            return episode_id
        return _rename(mending, episode, person, former_id, register.patient(person))

    scope = undoing.Scope(identifiers=(patient, *filter(None, [former_id])), episode=episode_id)
    return _correct(register, Operation.CORRECT_ID, scope, steps)


def same_person(register: Register, record_id: int, *, adopt: bool) -> Corrected:
    """Whoever came under a known ID with other particulars is the known patient. Everything goes as in `correct_id`.

    The known patient keeps their particulars, unless they are to `adopt` the later ones. The later telephone number
    is kept either way.
    """
    record, known = _in_doubt(register, record_id)
    theirs, later = _particulars(known), _particulars(record)
    particulars = theirs | later if adopt else later | theirs | Details(**later).said("phone")

    def steps(mending: Mending) -> int | None:
        register.connection.execute(
            update(patients).where(patients.c.id == known.id).values(particulars or {"variant": 0})
        )
        return _rename_all(mending, record, Details(patient=known.identifier, **particulars), known.id)

    scope = undoing.Scope(identifiers=(record.identifier, known.identifier))
    return _correct(register, Operation.SAME_PERSON, scope, steps)


def different_person(register: Register, record_id: int, patient: str | None, *, join: bool = False) -> Corrected:
    """Whoever came under a known ID is someone else, with the ID `patient`. Everything goes as in `correct_id`.

    If someone has that ID already, the two become one only when they are to `join`. A look-alike ID may stay.
    """
    record, _ = _in_doubt(register, record_id)
    if record.variant == 0 and patient in (None, record.identifier):
        return _confirm_id(register, record)
    if patient is None:
        raise Refusal("A different person needs an ID of their own.")
    holders = register.namesakes(patient)
    if holders and (patient == record.identifier or differences(holders[0], record)):
        raise Refusal(f"The ID {patient} is someone else's. A different person needs an ID of their own.")
    if holders and not join:
        raise Conflict(
            f"The ID {patient} already belongs to {holders[0].name or 'a patient with no name'}. "
            "Give a free ID, or confirm that these two are one person."
        )
    person = Details(patient=patient, **_particulars(record))

    def steps(mending: Mending) -> int | None:
        if holders:
            register.fill_gaps(holders[0], person)
        return _rename_all(mending, record, person, holders[0].id if holders else register.patient(person))

    return _correct(
        register, Operation.DIFFERENT_PERSON, undoing.Scope(identifiers=(record.identifier, patient)), steps
    )


def _confirm_id(register: Register, record: Row[Any]) -> Corrected:
    def steps(mending: Mending) -> int | None:
        register.connection.execute(update(patients).where(patients.c.id == record.id).values(id_confirmed=True))
        return register.connection.scalar(select(func.max(episodes.c.id)).where(episodes.c.patient_id == record.id))

    return _correct(register, Operation.DIFFERENT_PERSON, undoing.Scope(identifiers=(record.identifier,)), steps)


def _correct(
    register: Register, operation: Operation, scope: undoing.Scope, steps: Callable[[Mending], int | None]
) -> Corrected:
    connection, mending = register.connection, Mending(register)
    before = undoing.rows_in(register, scope)
    episode_id = steps(mending)
    lowered = mending.finish()
    owner = connection.scalar(select(episodes.c.patient_id).where(episodes.c.id == episode_id))
    known_before = any(row["id"] == owner for row in before[patients.name])
    return Corrected(
        undoing.record(register, operation, scope, before, episode_id, lowered), episode_id, known_before, lowered
    )


def _rename(mending: Mending, episode: Row[Any], person: Details, former_id: str | None, owner: int | None) -> int:
    for job in find_jobs(mending.connection, jobs.c.episode_id == episode.id):
        mending.place(job, Identity.load(job.identity).renamed(person, former_id), episode.id)
    return mending.hand_over(episode.id, owner, episode.started_on)


def _rename_all(mending: Mending, record: Row[Any], person: Details, owner: int | None) -> int | None:
    """Returns the latest of the episodes."""
    theirs = select(episodes).where(episodes.c.patient_id == record.id).order_by(episodes.c.started_on)
    renamed = [
        _rename(mending, one, person, record.identifier, owner) for one in mending.connection.execute(theirs).all()
    ]
    mending.mistake(record.id)
    return renamed[-1] if renamed else None


def _in_doubt(register: Register, record_id: int) -> tuple[Row[Any], Row[Any]]:
    """The record, and the known patient who has its ID or one very like it."""
    record = register.connection.execute(select(patients).where(patients.c.id == record_id)).one()
    if record.variant:
        return record, register.namesakes(record.identifier)[0]
    for new, known in look_alikes(register.connection, register.site_id):
        if new.id == record_id:
            return new, known
    raise Conflict("This patient's identity is not in doubt.")


def _particulars(record: Row[Any] | None) -> dict[str, Any]:
    return {name: getattr(record, name) for name in PARTICULARS if record and getattr(record, name)}


def _with_eye(identity: Identity, eye: Laterality | None) -> Identity:
    return identity.changed(corrected=Details(eye=eye).over(identity.corrected))


def _scope_of(job: Row[Any], patient: str | None = None) -> undoing.Scope:
    return undoing.Scope(identifiers=tuple(filter(None, (job.identifier, patient))), episode=job.episode_id, job=job.id)
