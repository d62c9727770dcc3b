"""Sending a PACS what it lacks of a case, as the case is at the moment of sending.

C-STORE can neither change nor delete. So each new version, or notice of withdrawal, names those before it, and a
rejection note follows it.
"""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, func, insert, select, update

from retinaq.services.follow_up.pdf import Draft, MissingFont, draft, notice_pdf, report_pdf
from retinaq.services.messages.channels import TIMEOUT_SECONDS, Undelivered
from retinaq.services.messages.pacs.address import OWN_TITLE, Address
from retinaq.services.messages.pacs.owed import Owed, standing
from retinaq.services.messages.parcels import Parcel, Withheld
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.hospital import filings
from retinaq.shared.database.messages import Event
from retinaq.shared.errors import RefusedObject
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject

if TYPE_CHECKING:
    from pydicom import Dataset
    from pynetdicom.association import Association

log = logging.getLogger(__name__)

_VERIFICATION = "1.2.840.10008.1.1"
_PDF, _REJECTION_NOTE = "1.2.840.10008.5.1.4.1.1.104.1", "1.2.840.10008.5.1.4.1.1.88.59"
_DUPLICATE = 0x0111
_TITLE = "Eye screening report"
_LEFT_THE_STUDY = "The photographs of this study have been found to be of another patient or another screening."


def pack(backend: Backend, connection: Connection, destination: Row[Any], delivery: Row[Any]) -> Parcel | Withheld:
    address = Address.of(destination.url)
    if delivery.event is Event.TEST:
        return Parcel([delivery.id], partial(_echo, address))
    found = standing(connection, destination, delivery.subject_id)
    if not found.owed:
        return Withheld([delivery.id], found.obstacle or "The PACS has this report already.")
    drafted = draft(connection, found.report) if found.report and not found.obstacle else None

    def file_all(association: "Association") -> None:
        file = partial(_file, backend, association, destination.id, delivery.subject_id)
        try:
            if drafted:
                report_pdf(backend.store, drafted, "")  # a trial, before a version is promised
        except MissingFont as error:
            for withdrawal in found.stale:
                file(withdrawal, "The decision has changed, and its new report is delayed.")
            raise Undelivered(str(error)) from None
        for owed in found.owed:
            file(owed, drafted if owed.digest and drafted else found.obstacle or _LEFT_THE_STUDY)

    def send() -> None:
        try:
            with _associated(address, _PDF, _REJECTION_NOTE) as association:
                file_all(association)
        except (MissingObject, RefusedObject):
            raise Undelivered("The store does not give this case's photographs.") from None

    return Parcel([delivery.id], send)


def _file(
    backend: Backend, association: "Association", subscription_id: int, case: int, owed: Owed, content: Draft | str
) -> None:
    """`content` is the report, or why the last one is withdrawn."""
    from retinaq.services.messages.pacs import objects  # highdicom is slow to load

    with backend.database.write() as connection:
        original_key = connection.scalar(select(jobs.c.original_key).where(jobs.c.id == owed.job_id))
        if original_key is None:
            raise MissingObject
        filing, earlier = _reserve(connection, subscription_id, case, owed)
    original = objects.read_original(backend.store.get(original_key))
    replaced = _versions(earlier)
    stamp = f"Version {filing.version}, issued {filing.created_at:%Y-%m-%d %H:%M} UTC. "
    stamp += f"It replaces {replaced}. " if earlier else ""
    stamp += "Only the latest version in this study holds."
    if isinstance(content, Draft):
        title = f"{_TITLE} v{filing.version}" + (f", replaces v{earlier[-1].version}" if earlier else "")
        pdf = report_pdf(backend.store, content, stamp)
    else:
        title = f"{_TITLE} v{earlier[-1].version} WITHDRAWN"
        notice = f"Do not act on {replaced} of this study's eye screening report. {content}"
        pdf = notice_pdf(f"{_TITLE} withdrawn", notice, stamp)
    made = objects.document(original, filing, earlier, title, pdf)
    if refusal := _store(association, made):
        raise Undelivered(refusal)
    last_sent = max((one.id for one in earlier if one.sent_at), default=0)
    shown = [one for one in earlier if one.id >= last_sent] if _accepts(association, _REJECTION_NOTE) else []
    # Not every PACS takes a rejection note, and the new document says as much in words.
    if shown and _store(association, objects.rejection_note(made, filing, shown)):
        log.warning("a PACS refused a rejection note", extra={"filing": filing.id})
    with backend.database.write() as connection:
        connection.execute(update(filings).where(filings.c.id == filing.id).values(sent_at=now()))


def _reserve(connection: Connection, subscription_id: int, case: int, owed: Owed) -> tuple[Row[Any], list[Row[Any]]]:
    """The filing to send, and those that it replaces.

    It is written first, so that one whose answer was lost is sent again under the same UID, or else replaced.
    """
    in_study = (filings.c.subscription_id == subscription_id) & (filings.c.study_uid == owed.study_uid)
    own = list(connection.execute(select(filings).where(in_study, filings.c.episode_id == case).order_by(filings.c.id)))
    if own and own[-1].digest == owed.digest:
        return own[-1], own[:-1]
    new = {
        "subscription_id": subscription_id,
        "episode_id": case,
        "job_id": owed.job_id,
        "study_uid": owed.study_uid,
        "digest": owed.digest,
        "version": (connection.scalar(select(func.max(filings.c.version)).where(in_study)) or 0) + 1,
        "uid_root": f"2.25.{uuid.uuid4().int}",
    }
    return connection.execute(insert(filings).returning(filings), new).one(), own


def _versions(earlier: Sequence[Row[Any]]) -> str:
    return f"version{'s' * (len(earlier) > 1)} {', '.join(str(filing.version) for filing in earlier)}"


@contextmanager
def _associated(address: Address, needed: str, *wished: str) -> Iterator["Association"]:
    from pydicom import uid
    from pynetdicom import AE

    entity = AE(OWN_TITLE)
    entity.connection_timeout, entity.acse_timeout, entity.dimse_timeout = 5, TIMEOUT_SECONDS / 2, TIMEOUT_SECONDS
    for sop_class in (needed, *wished):
        entity.add_requested_context(sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
    try:
        association = entity.associate(address.host, address.port, ae_title=address.title)
    except OSError:
        raise Undelivered("Its host's name could not be looked up.") from None
    try:
        if association.is_rejected:
            raise Undelivered(f"It refused us. Check its AE title, and that it knows ours, {OWN_TITLE}.")
        if any(context.abstract_syntax == needed for context in association.rejected_contexts):
            raise Undelivered(f"It does not offer {uid.UID(needed).name} to {OWN_TITLE}.")
        if not association.is_established:
            raise Undelivered("It could not be reached.")
        yield association
    finally:
        association.release()


def _accepts(association: "Association", sop_class: str) -> bool:
    return any(context.abstract_syntax == sop_class for context in association.accepted_contexts)


def _echo(address: Address) -> None:
    with _associated(address, _PDF, _VERIFICATION) as association:
        if _accepts(association, _VERIFICATION) and association.send_c_echo().get("Status") != 0:
            raise Undelivered("It did not answer a C-ECHO.")


def _store(association: "Association", dataset: "Dataset") -> str | None:
    """Why the PACS refused it, if it did. Its own comment is not kept, since that may quote the patient."""
    from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

    status = association.send_c_store(dataset).get("Status") if association.is_established else None
    if status is None:
        raise Undelivered("It did not answer.")
    if status == _DUPLICATE or code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        return None
    return f"It answered with the status {status:04X}."
