"""IDs that differ so little that they may be one person's."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, select

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.register.details import Details, Identity, differences

_OWN_EPISODES = episodes.c.patient_id == patients.c.id
_PHOTOGRAPHED = exists().where(jobs.c.episode_id == episodes.c.id, _OWN_EPISODES).label("photographed")
_SPELT = select(patients).where(
    patients.c.site_id == bindparam("site"), patients.c.identifier.in_(bindparam("spellings", expanding=True))
)


def look_alikes(connection: Connection, site_id: int) -> Iterator[tuple[Row[Any], Row[Any]]]:
    """Each doubtful record with its known one. Their IDs differ in case, or in leading zeros that a register lost."""
    established = (patients.c.site_id == site_id) & (patients.c.variant == 0)
    shared = select(patients.c.loose_id).where(established).group_by(patients.c.loose_id).having(func.count() > 1)
    for loose_id in connection.scalars(shared.order_by(patients.c.loose_id)).all():
        alike = select(patients, _PHOTOGRAPHED).where(established, patients.c.loose_id == loose_id)
        alike = alike.where(exists().where(_OWN_EPISODES))
        records = sorted(connection.execute(alike), key=lambda record: (not record.photographed, record.id))
        for position, new in enumerate(records):
            if known := next((known for known in records[:position] if _may_be_a_slip(new, known)), None):
                yield new, known


def as_settled(connection: Connection, site_id: int, details: Details) -> Details:
    """The details under the known ID, if a person has found theirs to be that ID in another case."""
    given = details.patient or ""
    spellings = {given, given.lower(), given.upper(), given.title()}
    if len(spellings) == 1:
        return details
    records = connection.execute(_SPELT, {"site": site_id, "spellings": list(spellings)}).all()
    if len(records) != 1 or records[0].identifier == given or differences(records[0], details):
        return details
    said = connection.scalars(select(jobs.c.identity).join(episodes).where(episodes.c.patient_id == records[0].id))
    settled = any(given in Identity.load(identity).former_ids for identity in said.all())
    return details.model_copy(update={"patient": records[0].identifier}) if settled else details


def _may_be_a_slip(new: Row[Any], known: Row[Any]) -> bool:
    """007 and 7 are two people if each has been photographed."""
    same_letters = known.identifier.casefold() == new.identifier.casefold()
    return not new.id_confirmed and (same_letters or known.photographed != new.photographed)
