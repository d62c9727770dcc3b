"""Recording a clinician's reading, and what follows from it: another read, a decision, a referral."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from retinaq.services.http import audit
from retinaq.services.http.fields import Body, Note
from retinaq.services.http.roles import Caller
from retinaq.services.worklist import claims, referrals
from retinaq.services.worklist.episodes import find_episode
from retinaq.services.worklist.suggestion import SIDES, recommend, suggest
from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Laterality, Tier
from retinaq.shared.jobs.backlog import retriage_all
from retinaq.shared.refusal import Conflict, Refusal
from retinaq.shared.triage.episode import history_of, load_rules, lock_episode, photographs_of
from retinaq.shared.triage.evidence import History, Photograph
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, EyeReading, Gradability, Reading, Seen, State

ACTION_NAMES = {
    Action.IMMEDIATE: "refer at once",
    Action.ROUTINE: "routine referral",
    Action.DILATED_EXAM: "dilated examination",
    Action.RECALL: "recall",
}


class OtherFinding(StrEnum):
    CATARACT = "cataract"
    GLAUCOMA = "suspected glaucoma"
    MACULAR_DEGENERATION = "macular degeneration"
    VEIN_OCCLUSION = "vein occlusion"
    HYPERTENSIVE_RETINOPATHY = "hypertensive retinopathy"


class Eyes(Body):
    left: EyeReading
    right: EyeReading

    @property
    def by_side(self) -> dict[Laterality, EyeReading]:
        return {side: getattr(self, side) for side in SIDES}


class NewReview(Eyes):
    version: str = Field(description="The case's `version`, which proves that you saw all of it")
    action: Action | None = Field(None, description="Without it, the referral that the findings call for")
    other_findings: list[OtherFinding] = Field(default_factory=list, max_length=len(OtherFinding))
    note: Note = Field("", description="Needed when `action` is milder than the findings call for")


class Reviewed(BaseModel):
    id: int
    state: State
    tier: Tier
    action: Action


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
    rows = connection.execute(
        select(reviews, users.c.name.label("reader")).join(users).where(which).order_by(reviews.c.id)
    )
    return [Review(**row._asdict() | {"reading": Reading.model_validate_json(row.reading)}) for row in rows]


def version_of(episode: Row[Any], photographs: Sequence[Photograph]) -> str:
    """Changes whenever there is something new for a reader to see."""
    seen = Seen.of(photographs, history_of(episode)).model_dump_json()
    standing = f"{episode.patient_id} {episode.read_round} {episode.state} {seen}"
    return hashlib.sha256(standing.encode()).hexdigest()[:16]


def recommendation(connection: Connection, caller: Caller, episode_id: int, eyes: Eyes) -> Action:
    episode = find_episode(connection, caller, episode_id)
    return recommend(eyes.by_side, photographs_of(connection, episode_id), _history_as_read(episode, eyes))


def add_review(connection: Connection, caller: Caller, episode_id: int, new: NewReview) -> Reviewed:
    related = _lock_patient(connection, find_episode(connection, caller, episode_id))
    claims.claim(connection, caller, episode_id)
    episode, rules = find_episode(connection, caller, episode_id), load_rules(connection)
    photographs = photographs_of(connection, episode_id)
    if new.version != version_of(episode, photographs):
        raise Conflict("This case has changed since you opened it. Reload it, and look again.")

    history = _history_as_read(episode, new)
    called_for = recommend(new.by_side, photographs, history)
    action = new.action or called_for
    if action.is_milder_than(called_for) and not new.note:
        raise Refusal(f"These findings call for: {ACTION_NAMES[called_for]}. Say in the note why you chose less.")
    reading = Reading(left=new.left, right=new.right, action=action, seen=Seen.of(photographs, history))
    state = _next_state(connection, episode, reading, rules)

    review = insert(reviews).values(
        episode_id=episode_id,
        user_id=caller.id,
        read_round=episode.read_round,
        step=episode.state,
        reading=reading.model_dump_json(),
        other_findings=list(dict.fromkeys(new.other_findings)),
        note=new.note,
        **_for_the_dashboard(episode, reading, photographs, rules),
    )
    review_id = connection.execute(review.returning(reviews.c.id)).scalar_one()
    changes: dict[str, object] = {"state": state.value, "claimed_by": None, "claimed_until": None}
    if state is State.REVIEWED:
        changes |= {"decision_id": review_id, "read_round": episode.read_round + 1}
        changes |= {f"{side}_absent": side in history.absent for side in SIDES}
    connection.execute(update(episodes).where(episodes.c.id == episode_id).values(changes))
    if state is State.REVIEWED or (action is Action.IMMEDIATE and rules.refer_urgent_on_first_read):
        referrals.follow_review(connection, episode, review_id, action, rules)
    retriage_all(connection, related)

    detail = {"review": review_id, "step": episode.state}
    audit.record(connection, "review", episode_id=episode_id, site_id=episode.site_id, detail=detail)
    after = find_episode(connection, caller, episode_id)
    return Reviewed(id=review_id, state=after.state, tier=after.tier, action=action)


def record_absent(connection: Connection, caller: Caller, episode_id: int, *, left: bool, right: bool) -> None:
    episode = find_episode(connection, caller, episode_id)
    connection.execute(update(episodes).where(episodes.c.id == episode_id).values(left_absent=left, right_absent=right))
    retriage_all(connection, [episode_id])
    audit.record(connection, "record-absent-eye", episode_id=episode_id, site_id=episode.site_id)


def _lock_patient(connection: Connection, episode: Row[Any]) -> list[int]:
    """Lock all of the patient's episodes: a referable finding in one keeps the others from being cleared unread."""
    others = select(episodes.c.id).where(episodes.c.patient_id == episode.patient_id)
    related = sorted({episode.id, *(connection.scalars(others) if episode.patient_id else ())})
    for episode_id in related:
        lock_episode(connection, episode_id)
    return related


def _history_as_read(episode: Row[Any], eyes: Eyes) -> History:
    absent = (side for side, eye in eyes.by_side.items() if eye.gradability is Gradability.ABSENT)
    return replace(history_of(episode), absent=frozenset(absent))


def _next_state(connection: Connection, episode: Row[Any], reading: Reading, rules: Rules) -> State:
    if not rules.second_read or episode.state == State.ARBITRATION:
        return State.REVIEWED
    if episode.state != State.SECOND_READ:
        return State.SECOND_READ
    first = load_reviews(connection, reviews.c.episode_id == episode.id)[-1]
    return State.REVIEWED if reading.agrees_with(first.reading) else State.ARBITRATION


def _for_the_dashboard(
    episode: Row[Any], reading: Reading, photographs: Sequence[Photograph], rules: Rules
) -> dict[str, object]:
    model, due_at = suggest(photographs, History()), rules.read_by(episode.tier, episode.waiting_since)
    return {
        "referable": reading.referable,
        **{f"{side}_grade": reading.eyes[side].grade for side in SIDES},
        **{f"model_{side}_grade": model[side].grade for side in SIDES},
        "model_referable": any(photograph.referable for photograph in photographs),
        "tier": episode.tier,
        "waited_hours": (now() - episode.waiting_since) / timedelta(hours=1),
        "late": due_at is not None and due_at < now(),
    }
