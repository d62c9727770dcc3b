"""What a laptop sent that would lower an alarm, and so waits for a clinician."""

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
from retinaq.services.worklist.marks import mark_patient, value_of
from retinaq.shared.database.access import users
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Tier
from retinaq.shared.refusal import Conflict, NotFound
from retinaq.shared.register.corrections.holding import CORRECTION
from retinaq.shared.register.corrections.mending import Mending
from retinaq.shared.register.enrolment import Register
from retinaq.shared.triage.care import HospitalReport, changes_for
from retinaq.shared.triage.episode import decision_of, load_rules, retriage_patients
from retinaq.shared.triage.evidence import SIDES
from retinaq.shared.triage.facts import Referral
from retinaq.shared.triage.findings import Finding
from retinaq.shared.triage.marks import Subject
from retinaq.shared.triage.reading import ATTENDED, Action, Outcome
from retinaq.shared.triage.referrals import record_outcome

REFERRAL, BOOKING, ABSENT, PRESENT = "referral", "booking", "absent", "present"
_UNSETTLED = proposals.c.settled_at.is_(None)
_LISTED = 200


class Proposal(BaseModel):
    id: int
    subject: Literal["referral", "left", "right", "status", "recall", "correction"]
    value: str = Field(description="An outcome, `absent`, a status, months, or the tier that a correction would give")
    report: HospitalReport | None = Field(None, description="What came with an outcome")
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
    if proposal.subject in SIDES:
        return bool(getattr(episode, f"{proposal.subject}_absent") != (proposal.value == ABSENT))
    if proposal.subject == CORRECTION:
        return episode.held_tier is not None
    if proposal.subject != REFERRAL:
        return bool(episode.patient_id and value_of(decision_of(episode), Subject(proposal.subject)) != proposal.value)
    referral = decision_of(episode).referral
    if referral is None or referral.action != proposal.action:
        return False
    return any(getattr(referral, name) != value for name, value in _word_on(referral, proposal).items())


def waiting(connection: Connection, episode: Row[Any], *which: ColumnElement[bool]) -> list[Proposal]:
    own = select(proposals, users.c.name.label("sender")).join(users).where(proposals.c.episode_id == episode.id)
    rows = connection.execute(own.where(_UNSETTLED, *which).order_by(proposals.c.id))
    return [Proposal(**row._asdict(), report=_report(row)) for row in rows if is_news(row, episode)]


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
        apply(connection, caller, proposal)
    elif proposal.subject == CORRECTION:
        raise Conflict("The correction has been made, and only its alarm is kept. If it is wrong, read the case.")
    else:
        settle(connection, proposals.c.id == proposal_id)
    detail = {"proposal": proposal_id, "verdict": verdict.verdict}
    audit.record(connection, "settle-proposal", episode_id=episode.id, site_id=episode.site_id, detail=detail)


def apply(connection: Connection, caller: Caller, proposal: Row[Any]) -> None:
    this = episodes.c.id == proposal.episode_id
    episode = connection.execute(select(episodes).where(this)).one()
    decision = decision_of(episode)
    settle(connection, proposals.c.id == proposal.id)
    if proposal.subject == CORRECTION:
        mending = Mending(Register(connection, episode.site_id))
        mending.release(episode, [Finding(**finding) for finding in proposal.detail["departed"]])
        mending.finish()
    elif proposal.subject in list(Subject):
        said = {"said_on": date.fromisoformat(proposal.detail["said_on"]), "author_name": proposal.detail["author"]}
        subject, heard_at = Subject(proposal.subject), proposal.made_at
        mark_patient(connection, caller, episode.id, subject, proposal.value, created_at=heard_at, **said)
    elif proposal.subject != REFERRAL:
        connection.execute(
            update(episodes).where(this).values({f"{proposal.subject}_absent": proposal.value == ABSENT})
        )
    elif decision.referral:
        referral = decision.referral
        changes = changes_for(referral, _word_on(referral, proposal))
        outcome, at = (
            changes.pop("outcome", referral.outcome),
            max(filter(None, (proposal.made_at, referral.closed_at))),
        )
        record_outcome(connection, referral, outcome, decision, load_rules(connection), at, changes)
    retriage_patients(connection, [episode.patient_id], [episode.id])


def settle(connection: Connection, *which: ColumnElement[bool]) -> None:
    connection.execute(update(proposals).where(_UNSETTLED, *which).values(settled_at=now()))


def settle_by_reading(connection: Connection, episode_id: int) -> None:
    """A reader's decision has the last word on absent eyes, and on the tier that a correction would lower."""
    settle(connection, proposals.c.episode_id == episode_id, proposals.c.subject.in_([*map(str, SIDES), CORRECTION]))


def _report(proposal: Row[Any]) -> HospitalReport | None:
    return HospitalReport(**proposal.detail) if proposal.subject == REFERRAL and proposal.detail else None


def _word_on(referral: Referral, proposal: Row[Any]) -> dict[str, Any]:
    """After a later outcome at the centre, a laptop's report only fills the gaps that fit it."""
    report = HospitalReport(**proposal.detail).model_dump(exclude_none=True)
    if proposal.value == Outcome.OPEN or referral.closed_at is None or referral.closed_at < proposal.made_at:
        return {"outcome": proposal.value, **report}
    if referral.outcome != proposal.value:
        report.pop("treatment", None)
    gaps = {name: value for name, value in report.items() if getattr(referral, name) is None}
    return gaps if referral.outcome in ATTENDED else {}


def _all_waiting(connection: Connection, caller: Caller) -> Iterator[ListedProposal]:
    cases = EPISODES.where(episodes.c.id.in_(select(proposals.c.episode_id).where(_UNSETTLED)))
    cases = cases.where(caller.site_filter(episodes.c.site_id)).order_by(episodes.c.id)
    if only_reads(caller):
        cases = cases.where(~withheld_from(caller))
    for episode in connection.execute(cases).all():
        for proposal in waiting(connection, episode):
            yield ListedProposal.model_validate(episode._asdict() | dict(proposal) | {"case": episode.id})
