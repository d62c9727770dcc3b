"""What came of a referral: the calls made about it, and the outcome that ends it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, func, insert, select

from retinaq.services.http import audit
from retinaq.services.http.fields import BLANK_IS_NONE, Body, Line
from retinaq.services.http.roles import Caller
from retinaq.services.http.stale import Change
from retinaq.services.worklist.episodes import find_episode
from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import calls, referrals
from retinaq.shared.refusal import Conflict, NotFound
from retinaq.shared.triage.episode import decision_of, load_rules, lock_episode, retriage
from retinaq.shared.triage.facts import Referral
from retinaq.shared.triage.reading import Outcome
from retinaq.shared.triage.referrals import record_outcome

CallNote = Annotated[Line | None, BLANK_IS_NONE, Field(description="Kept as the note of a call")]


class Ending(Change):
    outcome: Literal["treated", "seen", "declined", "unreachable", "open"]
    note: CallNote = None


class NewCall(Body):
    note: Line


class Call(BaseModel):
    episode_id: int
    caller: str
    created_at: datetime
    note: str


def load_calls(connection: Connection, which: ColumnElement[bool]) -> list[Call]:
    caller = func.coalesce(calls.c.caller_name, users.c.name).label("caller")
    rows = connection.execute(select(calls, caller).join(users).where(which).order_by(*calls.c["created_at", "id"]))
    return [Call(**row._asdict()) for row in rows]


def end_referral(connection: Connection, caller: Caller, referral_id: int, ending: Ending) -> Referral:
    """Record how a referral ended or, to mend a slip, open it again."""
    episode_id = connection.scalar(select(referrals.c.episode_id).where(referrals.c.id == referral_id))
    episode = lock_episode(connection, episode_id) if episode_id else None
    if episode is None or not caller.may_see(episode.site_id):
        raise NotFound("There is no such referral.")
    decision = decision_of(episode)
    current = decision.referral
    if current is None or current.id != referral_id:
        raise Conflict("A later reading or correction has replaced this referral.")
    ending.refuse_if_stale({"outcome": current.outcome})
    if ending.note:
        add_call(connection, caller, episode.id, NewCall(note=ending.note))
    changed = record_outcome(connection, current, Outcome(ending.outcome), decision, load_rules(connection))
    retriage(connection, episode.id)
    detail = {"referral": referral_id, "outcome": ending.outcome}
    audit.record(connection, "referral-outcome", episode_id=episode.id, site_id=episode.site_id, detail=detail)
    return changed


def add_call(connection: Connection, caller: Caller, episode_id: int, call: NewCall) -> None:
    episode = find_episode(connection, caller, episode_id)
    connection.execute(insert(calls).values(episode_id=episode_id, user_id=caller.id, note=call.note))
    audit.record(connection, "note-call", episode_id=episode_id, site_id=episode.site_id)
