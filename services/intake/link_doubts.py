"""A batch's patients whose programme-wide ID is also on a record that may be someone else's."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import CompoundSelect, Connection, exists, func, select

from retinaq.services.http.roles import Caller
from retinaq.services.intake.problems import Kind, Problem
from retinaq.shared.database.register import episodes, patients


def links_in_doubt(connection: Connection, caller: Caller, episode_ids: CompoundSelect[Any]) -> Iterator[Problem]:
    """Only someone who sees the other record is asked. Anyone else would learn that it exists."""
    other = patients.alias()
    unlinked = (other.c.programme_id == patients.c.programme_id) & (other.c.link != patients.c.link)
    doubted = select(patients.c.identifier, func.max(episodes.c.id).label("episode")).join(episodes)
    doubted = doubted.where(episodes.c.id.in_(episode_ids), patients.c.link_in_doubt)
    doubted = doubted.where(exists().where(unlinked, caller.site_filter(other.c.site_id + 0)))
    for row in connection.execute(doubted.group_by(patients.c.id, patients.c.identifier).order_by(patients.c.id)):
        message = (
            f"The programme-wide ID of patient {row.identifier} is also on a record that may be someone else's. "
            "They are not linked until a person checks the number, on the case's page."
        )
        yield Problem(kind=Kind.LINK_IN_DOUBT, message=message, patient=row.identifier, episode=row.episode)
