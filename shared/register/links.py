"""Which records with one programme-wide ID are one person's. They are linked and never merged, and in doubt neither."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select, update

from retinaq.shared.database.register import patients
from retinaq.shared.register.details import PARTICULARS, Details, differences

MOST_RECORDS = 20
"""A number that more records share is the programme's own code, or a placeholder."""

_NUMBERED = select(*patients.c["programme_id", "link"]).where(
    patients.c.id.in_(bindparam("ids", expanding=True)),
    patients.c.programme_id.is_not(None) | patients.c.link.is_not(None),
)
_HOLDERS = (
    select(patients)
    .where(patients.c.programme_id == bindparam("number"))
    .order_by(patients.c.id)
    .limit(MOST_RECORDS + 1)
)


def relink(connection: Connection, patient_ids: Iterable[int | None]) -> set[int]:
    """Follow a change to these records. Returns those that it bears on, whose episodes the caller triages."""
    ids = list(set(filter(None, patient_ids)))
    records = connection.execute(_NUMBERED, {"ids": ids}).all()
    if not records:
        return set()
    former_links = {record.link for record in records if record.link}
    mates = set(connection.scalars(select(patients.c.id).where(patients.c.link.in_(former_links))))
    unnumbered = update(patients).where(patients.c.id.in_(ids), patients.c.programme_id.is_(None))
    connection.execute(unnumbered.where(patients.c.link.is_not(None)).values(link=None, link_in_doubt=False))
    numbers = {link.partition("/")[0] for link in former_links} | {record.programme_id for record in records}
    changed = link_holders(connection, numbers - {None})
    return changed | mates if changed or not all(record.programme_id for record in records) else set()


def link_holders(connection: Connection, numbers: Collection[str]) -> set[int]:
    """Returns the records whose link has changed."""
    changed: set[int] = set()
    for number in sorted(numbers):
        if connection.dialect.name == "postgresql":  # two sites may enter one person at the same moment
            connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(number))))
        group = holders(connection, number)
        people = _people(group) if len(group) <= MOST_RECORDS else None
        if people is None:
            own_link = patients.c.link.startswith(f"{number}/") & patients.c.link_in_doubt
            group = connection.execute(
                select(patients).where(patients.c.programme_id == number, own_link.is_not(True))
            ).all()
        for record in group:
            theirs = people[record.id] if people else {record.id}
            link, in_doubt = f"{number}/{min(theirs)}", not people or len(theirs) < len(group)
            if (record.link, record.link_in_doubt) != (link, in_doubt):
                linking = update(patients).where(patients.c.id == record.id)
                connection.execute(linking.values(link=link, link_in_doubt=in_doubt))
                changed |= theirs
    return changed


def holders(connection: Connection, number: str) -> Sequence[Row[Any]]:
    """The records with this number, up to one more than can be one person's."""
    return connection.execute(_HOLDERS, {"number": number}).all()


def _people(group: Sequence[Row[Any]]) -> dict[int, set[int]]:
    """For each record, those of the same person. One that fits two different people is linked to neither."""
    confirmed = [record for record in group if record.confirmed_programme_id == record.programme_id]

    def spellings(record: Row[Any]) -> Sequence[Row[Any]]:
        return confirmed if record in confirmed else [record]

    fitting = {record.id: {record.id} for record in group}
    for one, other in combinations(group, 2):
        if any(_fit(a, b) for a in spellings(one) for b in spellings(other)):
            fitting[one.id].add(other.id)
            fitting[other.id].add(one.id)
    certain = {id_ for id_, fits in fitting.items() if all(fits <= fitting[other] for other in fits)}
    return {id_: fits & certain if id_ in certain else {id_} for id_, fits in fitting.items()}


def _fit(one: Row[Any], other: Row[Any]) -> bool:
    """A site that gave two IDs took them for two people, so there more than the number must say otherwise."""
    if one.id == other.id:
        return True
    if differences(*(Details(**{name: getattr(record, name) for name in PARTICULARS}) for record in (one, other))):
        return False
    return one.site_id != other.site_id or bool((one.name and other.name) or (one.birth_date and other.birth_date))
