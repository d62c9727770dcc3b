"""Outcomes and absent eyes that a laptop sent. They would lower an alarm, so they wait for a clinician."""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, select, update

from retinaq.services.http import audit
from retinaq.services.http.fields import Body
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import only_reads, withheld_from
from retinaq.services.worklist.episodes import EPISODES, lock_case
from retinaq.shared.database.access import users
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Tier
from retinaq.shared.refusal import Conflict, NotFound
from retinaq.shared.triage.episode import decision_of, load_rules, retriage
from retinaq.shared.triage.reading import Action, Outcome
from retinaq.shared.triage.referrals import record_outcome

REFERRAL, ABSENT, PRESENT = "referral", "absent", "present"
_UNSETTLED = proposals.c.settled_at.is_(None)
_LISTED = 200


class Proposal(BaseModel):
    id: int
    subject: Literal["referral", "left", "right"]
    value: str = Field(description="The referral's outcome, or `absent`")
    action: Action | None = Field(description="Of the referral")
    made_at: datetime
    sender: str = Field(description="The user whose token brought it")


class ListedProposal(Proposal):
    case: int
    patient: str | None
    name: str | None
    file: str | None
    variant: int | None
    site: str
    started_on: date
    tier: Tier
    reason: str


class Proposals(BaseModel):
    items: list[ListedProposal]
    more: bool


class Verdict(Body):
    verdict: Literal["accept", "decline"]


def is_news(proposal: Row[Any], episode: Row[Any]) -> bool:
    """False once the case says the same, has another referral, or has a later word on this one."""
    if proposal.subject != REFERRAL:
        return bool(getattr(episode, f"{proposal.subject}_absent") != (proposal.value == ABSENT))
    referral = decision_of(episode).referral
    if referral is None or referral.action != proposal.action or referral.outcome == proposal.value:
        return False
    return referral.closed_at is None or referral.closed_at < proposal.made_at


def waiting(connection: Connection, episode: Row[Any], *which: ColumnElement[bool]) -> list[Proposal]:
    own = select(proposals, users.c.name.label("sender")).join(users).where(proposals.c.episode_id == episode.id)
    rows = connection.execute(own.where(_UNSETTLED, *which).order_by(proposals.c.id))
    return [Proposal(**row._asdict()) for row in rows if is_news(row, episode)]


def list_waiting(connection: Connection, caller: Caller) -> Proposals:
    items = list(islice(_all_waiting(connection, caller), _LISTED + 1))
    return Proposals(items=items[:_LISTED], more=len(items) > _LISTED)


def any_wait(connection: Connection, caller: Caller) -> bool:
    return next(_all_waiting(connection, caller), None) is not None


def give_verdict(connection: Connection, caller: Caller, proposal_id: int, verdict: Verdict) -> None:
    this = select(proposals, episodes.c.site_id).join(episodes).where(proposals.c.id == proposal_id)
    proposal = connection.execute(this).first()
    if proposal is None or not caller.may_see(proposal.site_id):
        raise NotFound("There is no such proposal. The laptop may have taken it back.")
    episode = lock_case(connection, caller, proposal.episode_id)
    if not waiting(connection, episode, proposals.c.id == proposal_id):
        raise Conflict("This has been settled, or the case has changed. Reload the page.")
    if verdict.verdict == "accept":
        apply(connection, proposal)
    else:
        settle(connection, proposals.c.id == proposal_id)
    detail = {"proposal": proposal_id, "verdict": verdict.verdict}
    audit.record(connection, "settle-proposal", episode_id=episode.id, site_id=episode.site_id, detail=detail)


def apply(connection: Connection, proposal: Row[Any]) -> None:
    this = episodes.c.id == proposal.episode_id
    decision = decision_of(connection.execute(select(episodes).where(this)).one())
    if proposal.subject != REFERRAL:
        connection.execute(
            update(episodes).where(this).values({f"{proposal.subject}_absent": proposal.value == ABSENT})
        )
    elif decision.referral:
        outcome, rules = Outcome(proposal.value), load_rules(connection)
        record_outcome(connection, decision.referral, outcome, decision, rules, at=proposal.made_at)
    settle(connection, proposals.c.id == proposal.id)
    retriage(connection, proposal.episode_id)


def settle(connection: Connection, *which: ColumnElement[bool]) -> None:
    connection.execute(update(proposals).where(_UNSETTLED, *which).values(settled_at=now()))


def settle_absent_eyes(connection: Connection, episode_id: int) -> None:
    """A reader's decision has the last word on them."""
    settle(connection, proposals.c.episode_id == episode_id, proposals.c.subject != REFERRAL)


def _all_waiting(connection: Connection, caller: Caller) -> Iterator[ListedProposal]:
    cases = EPISODES.where(episodes.c.id.in_(select(proposals.c.episode_id).where(_UNSETTLED)))
    cases = cases.where(caller.site_filter(episodes.c.site_id)).order_by(episodes.c.id)
    if only_reads(caller):
        cases = cases.where(~withheld_from(caller))
    for episode in connection.execute(cases).all():
        for proposal in waiting(connection, episode):
            yield ListedProposal.model_validate(episode._asdict() | dict(proposal) | {"case": episode.id})
