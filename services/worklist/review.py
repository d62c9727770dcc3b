"""Recording a clinician's reading, and what follows from it: another read, a decision, a referral."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, func, insert, select, update

from retinaq.services.http import audit
from retinaq.services.http.fields import Body, Note, RowId
from retinaq.services.http.roles import Caller
from retinaq.services.http.stale import Change
from retinaq.services.worklist import claims, proposals
from retinaq.services.worklist.episodes import find_episode, lock_case
from retinaq.services.worklist.hiding import model_fears_more
from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Tier
from retinaq.shared.refusal import Conflict
from retinaq.shared.thresholds.records import needs_reader_anyway
from retinaq.shared.triage import reading as triage
from retinaq.shared.triage.episode import (
    history_of,
    load_facts,
    load_rules,
    retriage,
    retriage_patients,
    review_of,
    save_findings,
    take_back_findings,
)
from retinaq.shared.triage.evidence import SIDES, Photograph
from retinaq.shared.triage.eyes import model_eye
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, EyeReading, OtherFinding, Reading, Seen, State
from retinaq.shared.triage.referrals import follow_photographs, follow_review
from retinaq.shared.triage.reviewing import Opinion, called_for, take_opinion

READER = func.coalesce(reviews.c.reader_name, users.c.name).label("reader")


class Eyes(Body):
    left: EyeReading
    right: EyeReading
    other_findings: list[OtherFinding] | None = Field(
        None,
        max_length=len(OtherFinding),
        description="In an amendment, the whole list. Otherwise they are added to those that earlier readers noted.",
    )
    withdrawn_findings: list[OtherFinding] = Field(
        [], max_length=len(OtherFinding), description="Other findings that an earlier reader noted, and you take back"
    )

    def opinion(self, action: Action | None = None, note: str = "") -> Opinion:
        eyes = {side: getattr(self, side) for side in SIDES}
        return Opinion(eyes, action, self.other_findings, self.withdrawn_findings, note)


class NewReview(Eyes):
    version: str = Field(description="The case's `version`, which proves that you saw all of it")
    action: Action | None = Field(None, description="Without it, what the findings call for, or was chosen for them")
    note: Note = Field("", description="Needed when `action` is milder than the findings call for")
    replaces: RowId | None = Field(None, description="Your own first read, while the case waits for the second")
    answer_hidden: bool = Field(
        False, title="Answer hidden", description="Whether the reader could not see the model's answer"
    )


class AbsentEyes(Change):
    left: bool
    right: bool


class Reviewed(BaseModel):
    id: int
    state: State
    tier: Tier
    action: Action
    look_again: bool = Field(description="Whether the model's answer was hidden, and fears more than this reading")


class Review(BaseModel):
    id: int
    episode_id: int
    user_id: int
    reader: str
    created_at: datetime
    read_round: int
    step: State = Field(description="What the case was waiting for")
    reading: Reading
    other_findings: list[str]
    note: str


def load_reviews(connection: Connection, which: ColumnElement[bool]) -> list[Review]:
    rows = connection.execute(select(reviews, READER).join(users).where(which).order_by(reviews.c.id))
    return [Review(**row._asdict() | {"reading": Reading.model_validate_json(row.reading)}) for row in rows]


def version_of(episode: Row[Any], photographs: Sequence[Photograph]) -> str:
    """Changes whenever there is something new for a reader to see."""
    seen = Seen.of(photographs, history_of(episode)).model_dump_json()
    standing = f"{episode.patient_id} {episode.read_round} {episode.state} {seen}"
    standing += f" {episode.decision_id} {episode.rival_ids} {episode.referral_id}"  # a push can change only these
    return hashlib.sha256(standing.encode()).hexdigest()[:16]


def claim_as_seen(connection: Connection, caller: Caller, episode_id: int, version: str) -> None:
    """Claim a case for a page, unless what the page shows can no longer be saved."""
    episode = lock_case(connection, caller, episode_id)
    if version != version_of(episode, load_facts(connection, episode).photographs):
        happened = "been decided" if episode.state == State.REVIEWED else "changed"
        raise Conflict(f"This case has {happened} since you opened it. Reload it: what you entered is kept.")
    claims.claim(connection, caller, episode_id)


def recommendation(connection: Connection, caller: Caller, episode_id: int, eyes: Eyes) -> Action:
    return called_for(load_facts(connection, find_episode(connection, caller, episode_id)), eyes.opinion())


def add_review(connection: Connection, caller: Caller, episode_id: int, new: NewReview) -> Reviewed:
    episode, rules = lock_case(connection, caller, episode_id), load_rules(connection)
    claims.claim(connection, caller, episode_id, to_mend=new.replaces is not None)
    facts = load_facts(connection, episode)
    if new.version != version_of(episode, facts.photographs):
        raise Conflict("This case has changed since you opened it. Reload it, and look again.")

    # Reads that a correction made void, or that are replaced, keep their round to themselves.
    begins_again = bool(new.replaces) or not facts.under_way
    read_round = episode.read_round + (begins_again and any(r.read_round == episode.read_round for r in facts.reviews))
    taken_back, referrals = [], facts.referrals
    if new.replaces:
        taken_back = take_back_findings(connection, facts, _own_first_read(connection, caller, facts, new.replaces))
        facts = facts.before_reads()
    opinion = new.opinion(new.action, new.note)
    read = take_opinion(facts, opinion, rules)
    saving = insert(reviews).values(
        episode_id=episode_id,
        user_id=caller.id,
        read_round=read_round,
        step=facts.state.value,
        reading=read.reading.model_dump_json(),
        other_findings=read.other_findings,
        note=new.note,
        earlier_notes=read.earlier_notes,
        needed_reader=needs_reader_anyway(episode.decision),
        answer_hidden=new.answer_hidden,
        **_for_the_dashboard(episode, read.reading, facts.photographs, rules),
    )
    review = review_of(connection.execute(saving.returning(reviews)).one())
    changes: dict[str, object] = {"read_round": read_round, "claimed_by": None, "claimed_until": None}
    if read.decides:
        changes |= {"decision_id": review.id, "read_round": read_round + 1, "rival_ids": [], "disputed": False}
        proposals.settle_by_reading(connection, episode_id)
        changes["held_tier"] = None
        changes |= {f"{side}_absent": side in opinion.history(facts).absent for side in SIDES}
    connection.execute(update(episodes).where(episodes.c.id == episode_id).values(changes))
    acted_on = read.decides or (read.reading.action is Action.IMMEDIATE and rules.refer_urgent_on_first_read)
    save_findings(connection, facts, review, decides=read.decides, acted_on=acted_on)
    facts = replace(facts, referrals=referrals)
    if acted_on:
        follow_review(connection, episode_id, facts, review, rules)
    elif taken_back:
        follow_photographs(connection, episode_id, facts, taken_back, rules)
    retriage_patients(connection, [episode.patient_id], [episode_id])

    detail = {"review": review.id, "step": episode.state}
    audit.record(connection, "review", episode_id=episode_id, site_id=episode.site_id, detail=detail)
    after = find_episode(connection, caller, episode_id)
    look_again = new.answer_hidden and model_fears_more(read.reading, facts.photographs)
    return Reviewed(id=review.id, state=after.state, tier=after.tier, action=read.reading.action, look_again=look_again)


def record_absent(connection: Connection, caller: Caller, episode_id: int, absent: AbsentEyes) -> None:
    episode = lock_case(connection, caller, episode_id)
    absent.refuse_if_stale({"left": episode.left_absent, "right": episode.right_absent})
    recording = update(episodes).where(episodes.c.id == episode_id)
    connection.execute(recording.values(left_absent=absent.left, right_absent=absent.right))
    retriage(connection, episode_id)
    audit.record(connection, "record-absent-eye", episode_id=episode_id, site_id=episode.site_id)


def _own_first_read(connection: Connection, caller: Caller, facts: Facts, review_id: int) -> triage.Review:
    reader = connection.scalar(select(reviews.c.user_id).where(reviews.c.id == review_id))
    if reader != caller.id or [read.id for read in facts.under_way] != [review_id]:
        raise Conflict("Only your own first read can be replaced, and only until the second is in.")
    return facts.under_way[0]


def _for_the_dashboard(
    episode: Row[Any], reading: Reading, photographs: Sequence[Photograph], rules: Rules
) -> dict[str, object]:
    due_at = rules.read_by(episode.tier, episode.waiting_since)
    return {
        "referable": reading.referable,
        **{f"{side}_grade": reading.eyes[side].grade for side in SIDES},
        **{f"model_{side}_grade": model_eye(photographs, side).grade for side in SIDES},
        "model_referable": any(photograph.referable for photograph in photographs),
        "tier": episode.tier,
        "waited_hours": (now() - episode.waiting_since) / timedelta(hours=1),
        "late": due_at is not None and due_at < now(),
    }
