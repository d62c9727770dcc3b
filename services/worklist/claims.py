"""Opening a case claims it for a while, so that two readers never collide and an abandoned case comes back."""

from datetime import timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, Select, or_, select, update

from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import has_read
from retinaq.services.worklist.episodes import find_episode, is_claimed, live_claims
from retinaq.services.worklist.listing import ORDER, Filter, first_pictures
from retinaq.shared.database.access import users
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Picture, Tier
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.episode import load_rules, photographs_by_episode
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.tiers import RANKS, REVIEWED_RANK


class NextQuery(Filter):
    skip: str = Field(
        "", pattern=r"^([0-9]{1,18}(,|$))*$", max_length=2000, description="Cases to pass over, with commas"
    )


class NextCase(BaseModel):
    id: int | None = Field(description="Null when nothing is left for you")
    pictures: list[str] = Field(description="What the case shows first, so that a client can load it ahead")


def claim(connection: Connection, caller: Caller, episode_id: int, *, to_mend: bool = False) -> None:
    """Take a case, or keep it for longer. A first reader may take it again only `to_mend` their read."""
    find_episode(connection, caller, episode_id)
    if not _take(connection, caller, episode_id, load_rules(connection), to_mend=to_mend):
        raise Conflict(_obstacle(connection, caller, find_episode(connection, caller, episode_id)))


def release(connection: Connection, caller: Caller, episode_id: int) -> None:
    find_episode(connection, caller, episode_id)
    own = update(episodes).where(episodes.c.id == episode_id, episodes.c.claimed_by == caller.id)
    connection.execute(own.values(claimed_by=None, claimed_until=None))


def peek_next(connection: Connection, caller: Caller, query: NextQuery) -> NextCase:
    return _next_case(connection, connection.scalar(_waiting(connection, caller, query, load_rules(connection))))


def claim_next(connection: Connection, caller: Caller, query: NextQuery) -> NextCase:
    """Take the most urgent case that is free and that the caller may read."""
    rules = load_rules(connection)
    while episode_id := connection.scalar(_waiting(connection, caller, query, rules)):
        if _take(connection, caller, episode_id, rules):
            break
    return _next_case(connection, episode_id)


def _next_case(connection: Connection, episode_id: int | None) -> NextCase:
    photographs = photographs_by_episode(connection, [episode_id])[episode_id] if episode_id else []
    first = (first_pictures(photographs, picture).values() for picture in (Picture.PREVIEW, Picture.OVERLAY))
    return NextCase(id=episode_id, pictures=[url for urls in first for url in urls])


def _waiting(connection: Connection, caller: Caller, query: NextQuery, rules: Rules) -> Select[int]:
    """Cleared patients are offered only to a reader who asks for that tier."""
    last = REVIEWED_RANK if query.tier is Tier.CLEAR else RANKS[Tier.CLEAR][0]
    return (
        select(episodes.c.id)
        .where(*query.matching(connection, caller, rules), _is_open_to(caller, rules))
        .where(episodes.c.rank.in_([rank for rank in query.ranks if rank < last]), ~episodes.c.being_graded)
        .where(episodes.c.id.not_in([int(skipped) for skipped in query.skip.split(",") if skipped]))
        .order_by(*ORDER)
        .limit(1)
    )


def _is_open_to(caller: Caller, rules: Rules, *, to_mend: bool = False) -> ColumnElement[bool]:
    lapsed = ~episodes.c.claimed_until.between(*live_claims(rules))
    free = or_(episodes.c.claimed_by.is_(None), episodes.c.claimed_by == caller.id, lapsed)
    return free & ~has_read(caller) if rules.second_read and not to_mend else free


def _take(connection: Connection, caller: Caller, episode_id: int, rules: Rules, *, to_mend: bool = False) -> bool:
    taking = update(episodes).where(episodes.c.id == episode_id, _is_open_to(caller, rules, to_mend=to_mend))
    until = now() + timedelta(minutes=rules.claim_minutes)
    return connection.execute(taking.values(claimed_by=caller.id, claimed_until=until)).rowcount == 1


def _obstacle(connection: Connection, caller: Caller, episode: Row[Any]) -> str:
    if episode.claimed_by == caller.id or not is_claimed(episode, load_rules(connection)):
        return "You have read this case. It now waits for another clinician."
    return f"{connection.scalar(select(users.c.name).where(users.c.id == episode.claimed_by))} is reading this case."
