"""Keeping a first read from those who could give the second."""

from sqlalchemy import ColumnElement, Connection, exists, false, select

from retinaq.services.http.roles import Caller, Permission, Role
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.register import episodes
from retinaq.shared.triage.reading import State


def has_read(caller: Caller) -> ColumnElement[bool]:
    """Holds for episodes of which the caller gave one of the reads now under way."""
    return exists().where(
        episodes.c.state.in_([State.SECOND_READ.value, State.ARBITRATION.value]),
        reviews.c.episode_id == episodes.c.id,
        reviews.c.read_round == episodes.c.read_round,
        reviews.c.user_id == caller.id,
    )


def withheld_from(caller: Caller) -> ColumnElement[bool]:
    if not caller.may(Permission.REVIEW):
        return false()
    return (episodes.c.state == State.SECOND_READ.value) & ~has_read(caller)


def is_blind(connection: Connection, caller: Caller, episode_id: int) -> bool:
    return (
        connection.scalar(select(episodes.c.id).where(episodes.c.id == episode_id, withheld_from(caller))) is not None
    )


def only_reads(caller: Caller) -> bool:
    """Whether letters and call lists may be withheld too. Whoever also runs the programme must reach the patient."""
    return not caller.roles & {Role.COORDINATOR, Role.ADMINISTRATOR}
