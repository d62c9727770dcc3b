"""What becomes of an object that a camera has sent. It joins its sender's batch of the day, as an upload would."""

import hashlib
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from pydicom import uid
from sqlalchemy import Row, select

from retinaq.services.intake import batch_warnings
from retinaq.services.intake.batches import BATCHES
from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.reception import Arrival, Reception
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database, upsert
from retinaq.shared.domain import Caution
from retinaq.shared.errors import RefusedObject
from retinaq.shared.jobs.backlog import retriage_all
from retinaq.shared.photographs import Header, Subject, UnreadablePhotograph, dicom, read_header
from retinaq.shared.photographs.header import Format, damage_as_unreadable
from retinaq.shared.photographs.limits import MAX_FILE_BYTES, MAX_SIDE
from retinaq.shared.register.details import Details
from retinaq.shared.register.erased import Marks
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject
from retinaq.shared.triage.cautions import add_caution

PHOTOGRAPH_CLASSES = (
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    # No model here can clear such an eye, but its patient must not vanish.
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
)
_PHOTOGRAPHY = ("OP", "XC")  # the modalities of ophthalmic and of ordinary cameras
_ERASED = "it was taken before its patient was erased"
_MOST_COMPARED = 4  # a camera that gives every photograph one UID must not slow down with each


class StoreStatus(IntEnum):
    """The answers to a C-STORE."""

    SUCCESS = 0x0000
    ELEMENTS_DISCARDED = 0xB006  # a warning, after which a camera goes on to its next object
    NOT_AUTHORISED = 0x0124
    OUT_OF_RESOURCES = 0xA700
    CANNOT_UNDERSTAND = 0xC000


@dataclass(frozen=True)
class Answer:
    status: StoreStatus
    reason: str = ""


def store(backend: Backend, sender: Row[Any], sop_class: uid.UID, instance_uid: str, file: bytes) -> Answer:
    """It is a success only once the original and its job are on the disk. Raises `Outage` if they cannot be."""
    name = _file_name(instance_uid)
    if sop_class not in PHOTOGRAPH_CLASSES and not _is_called_a_photograph(file):
        reason = f"not a photograph, and not kept ({sop_class.name.removesuffix(' Storage')})"
        return _discard(backend, sender, name, len(file), reason)
    try:
        header = read_header(io.BytesIO(file))
    except UnreadablePhotograph as error:  # Reception lists it under its patient, and says why
        said, earlier = error.subject or Subject(), []
    else:
        said, earlier = header.subject, _same_pictures(backend, sender, header, file)
    if any(first == said for _, first in earlier):
        return Answer(StoreStatus.SUCCESS)
    batch = batch_of_the_day(backend.database, sender)
    if _was_erased(backend.database, batch, said, name, file):
        return _discard(backend, sender, "erased", len(file), _ERASED)
    with Reception(backend, batch) as reception:
        reception.take(name, io.BytesIO(file), len(file), None)
        reception.commit(alone=True)
    [arrival] = reception.arrivals
    if arrival.rejection:
        return Answer(StoreStatus.CANNOT_UNDERSTAND, arrival.rejection)
    if earlier:
        _warn_of_restated(backend.database, batch, earlier, said)
    return Answer(StoreStatus.SUCCESS)


def note_too_large(backend: Backend, sender: Row[Any]) -> None:
    """For an object that was cut off at the limit, before it could say what it is."""
    reason = f"the object is larger than the limit of {MAX_FILE_BYTES >> 20} MB"
    _discard(backend, sender, f"cut off at {now():%H.%M.%S} UTC", MAX_FILE_BYTES, reason)


def batch_of_the_day(database: Database, sender: Row[Any]) -> Row[Any]:
    """A batch that has been withdrawn, or moved to another site, is followed by a new one."""
    today, number = now().date(), 0
    while True:
        number += 1
        key = hashlib.sha256(f"{sender.key} {today} {number}".encode()).hexdigest()[:32]
        this = BATCHES.where(batches.c.key == key)
        with database.read() as connection:
            batch = connection.execute(this).first()
        if batch is None:
            name = f"{sender.ae_title} {today}" + (f" ({number})" if number > 1 else "")
            with database.write() as connection:
                opening = upsert(connection, batches).values(site_id=sender.site_id, name=name, key=key)
                connection.execute(opening.on_conflict_do_nothing())
                batch = connection.execute(this).one()
        if batch.site_id == sender.site_id and not batch.withdrawn:
            return batch


def _file_name(instance_uid: str) -> str:
    """Digits and full stops alone, in which no pattern for file names finds a patient or an eye."""
    return f"{re.sub(r'[^0-9.]', '', instance_uid)[:64]}.dcm"


def _is_called_a_photograph(file: bytes) -> bool:
    """Some cameras and gateways send one under another class. It would be graded if it were uploaded."""
    with suppress(UnreadablePhotograph), damage_as_unreadable(Format.DICOM):
        dataset = dicom.read(io.BytesIO(file), pixels=False)
        return dataset.get("Modality") in _PHOTOGRAPHY and "Rows" in dataset
    return False


def _discard(backend: Backend, sender: Row[Any], name: str, size: int, reason: str) -> Answer:
    """List it as rejected. Nothing is read of it, so it makes no case and leaves no particulars."""
    with Reception(backend, batch_of_the_day(backend.database, sender)) as reception:
        reception.arrivals.append(Arrival.unread(name, size, reason, None))
        reception.commit()
    return Answer(StoreStatus.ELEMENTS_DISCARDED, reason)


def _same_pictures(backend: Backend, sender: Row[Any], header: Header, file: bytes) -> list[tuple[Row[Any], Subject]]:
    """The site's jobs of this instance, and whose each said it was. Some cameras reuse UIDs, so pixels decide."""
    at_site = (batches.c.site_id + 0 == sender.site_id) & batches.c.withdrawn_at.is_(None)
    kept = select(jobs).join(batches).where(at_site, jobs.c.original_key.is_not(None))
    with backend.database.read() as connection:
        if identical := connection.execute(kept.where(jobs.c.sha256 == hashlib.sha256(file).hexdigest())).first():
            return [(identical, header.subject)]
        latest = kept.where(jobs.c.instance_uid == header.origin.instance_uid).order_by(jobs.c.id.desc())
        known = connection.execute(latest.limit(_MOST_COMPARED)).all() if header.origin.instance_uid else []
    found = []
    for job in known:
        with suppress(MissingObject, RefusedObject, UnreadablePhotograph):
            original = backend.store.get(job.original_key)
            if _pixel_digest(original) == _pixel_digest(file):
                found.append((job, read_header(io.BytesIO(original)).subject))
    return found


def _pixel_digest(file: bytes) -> bytes:
    from retinaq.shared.photographs import decode  # the decoders are large, and are seldom needed here

    return hashlib.sha256(decode(file, min_side=MAX_SIDE).pixels.tobytes()).digest()


def _was_erased(database: Database, batch: Row[Any], subject: Subject, name: str, file: bytes) -> bool:
    """A camera that sends its archive again must not bring an erased patient back. Today's photograph may be new."""
    with database.read() as connection:
        if not Marks.exist(connection):
            return False
    with database.write(durable=False) as connection:
        marks = Marks(connection)
        if marks.has_file(batch.id, name, hashlib.sha256(file).hexdigest()):
            return True
        if not (subject.patient and subject.captured_on and subject.captured_on < now().date()):
            return False
        erased_at = marks.patient_erased_at(
            batch.site_id, batch.id, Details(patient=subject.patient, name=subject.name)
        )
    return erased_at is not None and subject.captured_on <= erased_at.date()


def _warn_of_restated(
    database: Database, batch: Row[Any], earlier: list[tuple[Row[Any], Subject]], said: Subject
) -> None:
    """A photograph that was put right on the camera, and sent again, is also still here as it first came.

    That one may be another person's healthy eye, so it clears nobody unread.
    """
    advice = "with another patient, eye or day. Both are kept: correct whichever is wrong."
    problems = [
        Problem(kind=Kind.SAME_PHOTOGRAPH, message=f"The camera has sent {job.path} again, {advice}", job=job.id)
        for job, _ in earlier
    ]
    misfiled = [job.id for job, first in earlier if (first.patient, first.eye) != (said.patient, said.eye)]
    with database.write() as connection:
        batch_warnings.add(connection, batch.id, problems)
        retriage_all(connection, [add_caution(connection, job_id, Caution.RESTATED) for job_id in misfiled])
