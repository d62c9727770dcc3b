"""A referral, from the review that makes it to the outcome that ends it."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from retinaq.services.http import audit
from retinaq.services.http.fields import Body, Line
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import find_episode
from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import calls, referrals, reviews
from retinaq.shared.database.columns import now
from retinaq.shared.refusal import Conflict, NotFound
from retinaq.shared.triage.episode import lock_episode
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, Outcome

IS_OPEN = referrals.c.outcome == Outcome.OPEN.value


class Referral(BaseModel):
    id: int
    episode_id: int
    review_id: int
    action: Action
    due_on: date
    outcome: Outcome
    closed_at: datetime | None


class Ending(Body):
    outcome: Literal["treated", "seen", "declined", "unreachable", "open"]


class NewCall(Body):
    note: Line


class Call(BaseModel):
    episode_id: int
    caller: str
    created_at: datetime
    note: str


def load_referrals(connection: Connection, which: ColumnElement[bool]) -> list[Referral]:
    rows = connection.execute(select(referrals).where(which).order_by(referrals.c.id))
    return [Referral(**row._asdict()) for row in rows]


def load_calls(connection: Connection, which: ColumnElement[bool]) -> list[Call]:
    rows = connection.execute(select(calls, users.c.name.label("caller")).join(users).where(which).order_by(calls.c.id))
    return [Call(**row._asdict()) for row in rows]


def follow_review(connection: Connection, episode: Row[Any], review_id: int, action: Action, rules: Rules) -> None:
    """Open, change or withdraw the episode's referral, which is never another episode's, to match a reading."""
    own = select(referrals, reviews.c.read_round).join(reviews).where(referrals.c.episode_id == episode.id)
    latest = connection.execute(own.order_by(referrals.c.id.desc())).first()
    if latest and latest.outcome == Outcome.OPEN:
        change = update(referrals).where(referrals.c.id == latest.id)
        if latest.action == action:
            connection.execute(change.values(review_id=review_id))
            return
        connection.execute(change.values(outcome=Outcome.WITHDRAWN.value, closed_at=now()))
    elif latest and latest.read_round == episode.read_round and latest.outcome in (Outcome.SEEN, Outcome.TREATED):
        return  # referred on the first read, and seen before the last
    if action is not Action.RECALL:
        due_on = rules.due_on(action, now().date())
        connection.execute(
            insert(referrals).values(episode_id=episode.id, review_id=review_id, action=action.value, due_on=due_on)
        )


def end_referral(connection: Connection, caller: Caller, referral_id: int, ending: Ending) -> Referral:
    """Record how a referral ended or, to mend a slip, open it again."""
    episode_id = connection.scalar(select(referrals.c.episode_id).where(referrals.c.id == referral_id))
    episode = lock_episode(connection, episode_id) if episode_id else None
    if episode is None or not caller.may_see(episode.site_id):
        raise NotFound("There is no such referral.")
    latest = load_referrals(connection, referrals.c.episode_id == episode.id)[-1]
    if latest.id != referral_id or latest.outcome is Outcome.WITHDRAWN:
        raise Conflict("A later reading has replaced this referral.")
    changes = {"outcome": ending.outcome, "closed_at": None if ending.outcome == Outcome.OPEN.value else now()}
    connection.execute(update(referrals).where(referrals.c.id == referral_id).values(changes))
    detail = {"referral": referral_id, "outcome": ending.outcome}
    audit.record(connection, "referral-outcome", episode_id=episode.id, site_id=episode.site_id, detail=detail)
    return Referral(**latest.model_dump() | changes)


def add_call(connection: Connection, caller: Caller, episode_id: int, call: NewCall) -> None:
    episode = find_episode(connection, caller, episode_id)
    connection.execute(insert(calls).values(episode_id=episode_id, user_id=caller.id, note=call.note))
    audit.record(connection, "note-call", episode_id=episode_id, site_id=episode.site_id)
