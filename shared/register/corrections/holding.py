"""A laptop's correction is made at once, since it may raise one patient's alarm. The alarm that it lowers is held."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update

from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Tier
from retinaq.shared.triage.decision import decide
from retinaq.shared.triage.episode import load_facts
from retinaq.shared.triage.findings import Finding
from retinaq.shared.triage.tiers import is_below

CORRECTION = "correction"
"""The subject of its proposal."""
HELD_TIERS = (Tier.URGENT, Tier.REFER, Tier.UNGRADABLE)


def hold_if_lowered(connection: Connection, episode: Row[Any], departed: Sequence[Finding], user_id: int) -> None:
    """`episode` has its tier from before the correction. `departed` are kept, to end its referral by later."""
    facts = replace(load_facts(connection, episode), held_tier=None)
    tier = decide(facts).tier
    falls = is_below(tier, episode.tier) and episode.held_tier is not episode.tier
    if not (falls or (departed and facts.unexplained_referral)):
        return
    earlier = connection.scalars(delete(proposals).where(_waits_on(episode.id)).returning(proposals.c.detail)).all()
    gone = [*(one for detail in earlier for one in detail["departed"]), *(f.model_dump(mode="json") for f in departed)]
    said = {"subject": CORRECTION, "value": tier.value, "detail": {"departed": gone}, "made_at": now()}
    connection.execute(insert(proposals).values(episode_id=episode.id, user_id=user_id, key="", source="", **said))
    _set(connection, episode, episode.tier)


def release_if_needless(connection: Connection, episode: Row[Any]) -> None:
    """A later correction has brought back what the alarm was for."""
    facts = replace(load_facts(connection, episode), held_tier=None)
    if not (is_below(decide(facts).tier, episode.held_tier) or facts.unexplained_referral):
        release(connection, episode)


def release(connection: Connection, episode: Row[Any]) -> None:
    connection.execute(update(proposals).where(_waits_on(episode.id)).values(settled_at=now()))
    _set(connection, episode, None)


def join_waiting(connection: Connection, episode_id: int) -> None:
    """Two episodes that became one may each have brought a correction, and a clinician settles them as one."""
    waiting = connection.execute(select(proposals).where(_waits_on(episode_id)).order_by(proposals.c.id)).all()
    if len(waiting) > 1:
        last, departed = proposals.c.id == waiting[-1].id, [one for row in waiting for one in row.detail["departed"]]
        connection.execute(delete(proposals).where(_waits_on(episode_id), ~last))
        connection.execute(update(proposals).where(last).values(detail={"departed": departed}))


def _waits_on(episode_id: int) -> ColumnElement[bool]:
    return (
        (proposals.c.episode_id == episode_id) & (proposals.c.subject == CORRECTION) & proposals.c.settled_at.is_(None)
    )


def _set(connection: Connection, episode: Row[Any], tier: Tier | None) -> None:
    connection.execute(update(episodes).where(episodes.c.id == episode.id).values(held_tier=tier))
