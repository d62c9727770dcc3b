"""Removing patients from a laptop, once its centre has confirmed all that the laptop holds of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, select

from retinaq.services.client.exchanging import Report
from retinaq.services.client.pushing import Consignment, NotAllTaken, push
from retinaq.services.client.server import Server
from retinaq.services.operations.erasure import erase_patient
from retinaq.services.sync.describing import describe_again
from retinaq.services.sync.schemas import Fate, SentCase
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.runtime.backend import Backend

# What the centre's own answer may change on the laptop.
_ADOPTED = {"held", "referrals", "absent", "changes", "marks", "is_marked"}


def all_patients(connection: Connection, leave_out: str) -> Sequence[Row[Any]]:
    named = select(patients, sites.c.name.label("site")).join(sites).where(sites.c.name.is_distinct_from(leave_out))
    return connection.execute(named.order_by(patients.c.id)).all()


def forget(
    backend: Backend, server: Server, consignment: Consignment, records: Sequence[Row[Any]], report: Report
) -> Iterator[tuple[Row[Any], str | None]]:
    """Push these patients once more, and remove them. Gives each record, with the reason if it had to stay."""
    with backend.database.read() as connection:
        theirs = {case for record in records for case in _cases_of(connection, record.id)}
    with suppress(NotAllTaken):  # the rest can go
        for _ in push(backend, server, consignment.only(theirs), report):
            pass
    for record in records:
        with backend.database.read() as connection:
            cases = _cases_of(connection, record.id)
            reasons = [_why_kept(connection, case, consignment.cases.get(case), report) for case in cases]
        reason = (
            next(filter(None, reasons), None) if cases else "they have no case to send; `retinaq erase` removes them"
        )
        if reason is None:
            erase_patient(backend, record.id, bar_id=False)  # on a stolen laptop, even a digest of the ID says too much
        yield record, reason


def _cases_of(connection: Connection, patient_id: int) -> Sequence[int]:
    return connection.scalars(select(episodes.c.id).where(episodes.c.patient_id == patient_id)).all()


def _why_kept(connection: Connection, episode_id: int, sent: SentCase | None, report: Report) -> str | None:
    if episode_id in report.erased:
        return None
    answer = report.answers.get(episode_id)
    if sent is None or answer is None or answer.fate is not Fate.TAKEN:
        return "the server does not have all of their case"
    if not answer.has_originals:
        return "the server has not kept one of their photographs"
    present = describe_again(connection, episode_id)
    if present is None or _own_part(present) != _own_part(sent) or not _changes(present) <= _changes(sent):
        return "their case has changed just now, so try again"
    return None


def _own_part(case: SentCase) -> object:
    return case.model_dump(exclude={*_ADOPTED, "readings"}), [reading.key for reading in case.readings]


def _changes(case: SentCase) -> set[str]:
    return {change.key for change in case.changes} | {mark.key for mark in case.marks}
