"""Reads a stored episode's evidence, and writes its place in the worklist."""

import secrets
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import programme, reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import upsert
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.domain import DmeRisk, Grade, Laterality, Tier
from retinaq.shared.triage.evidence import History, Photograph
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Reading, State
from retinaq.shared.triage.tiers import (
    REVIEWED_RANK,
    Placement,
    place,
    place_between_reads,
    place_reopened,
    place_reviewed,
)

_FINDINGS = ("eye_confident", "macula_visible", "severity", "flagged", "referable", "other_disease", "method")

PHOTOGRAPHS = (
    select(
        *jobs.c["id", "episode_id", "status", "reason", "eye"],
        results.c.status.label("result_status"),
        results.c.eye.label("detected_eye"),
        *results.c["grade", "dme", *_FINDINGS],
    )
    .outerjoin(results, results.c.id == jobs.c.result_id)
    .order_by(jobs.c.id)
)
"""Rows for `photograph_of`."""

# These run for every result, so they are built once.
_LOCK = select(episodes).where(episodes.c.id == bindparam("episode")).with_for_update(key_share=True)
_OWN_PHOTOGRAPHS = PHOTOGRAPHS.where(jobs.c.episode_id == bindparam("episode"))
_known = patients.alias("known")
_NAMESAKES = (  # until a person decides, a misspelt name under a known ID may be the known patient
    select(patients.c.id)
    .join(_known, (_known.c.site_id == patients.c.site_id) & (_known.c.identifier == patients.c.identifier))
    .where(_known.c.id == bindparam("patient"))
)
_AUDIT = select(
    *programme.c["rules", "audit_key"],
    exists()
    .where(episodes.c.patient_id.in_(_NAMESAKES), reviews.c.episode_id == episodes.c.id, reviews.c.referable)
    .label("referable_before"),
)
_READINGS = select(reviews.c.reading)
_UPDATE = update(episodes).where(episodes.c.id == bindparam("episode"))


def retriage(connection: Connection, episode_id: int) -> None:
    """Set an episode's tier, under its lock. Call it in every transaction that can change the tier."""
    episode = lock_episode(connection, episode_id)
    if episode is None:
        return
    placement, state = _place(connection, episode)
    values = {
        "tier": placement.tier,
        "rank": placement.rank + (REVIEWED_RANK if state is State.REVIEWED else 0),
        "reason": placement.reason,
        "severity": placement.severity,
        "grade": placement.grade,
        "dme": placement.dme,
        "state": state.value,
    }
    if all(getattr(episode, name) == value for name, value in values.items()):
        return
    if _needs_reader(state, placement.tier) and not _needs_reader(State(episode.state), episode.tier):
        values["waiting_since"] = now()
    connection.execute(_UPDATE, {"episode": episode_id, **values})


def lock_episode(connection: Connection, episode_id: int) -> Row[Any] | None:
    return connection.execute(_LOCK, {"episode": episode_id}).first()


def photographs_of(connection: Connection, episode_id: int) -> list[Photograph]:
    return [photograph_of(row) for row in connection.execute(_OWN_PHOTOGRAPHS, {"episode": episode_id})]


def photograph_of(row: Row[*tuple[Any, ...]]) -> Photograph:
    """A result stands, whatever becomes of its job, until a newer one is in."""
    if row.result_status is None:
        return Photograph(str(row.id), row.status, row.reason, row.eye)
    return Photograph(
        id=str(row.id),
        status=row.result_status,
        reason=row.reason,
        stated_eye=row.eye,
        detected_eye=row.detected_eye,
        grade=None if row.grade is None else Grade(row.grade),
        dme=None if row.dme is None else DmeRisk(row.dme),
        **{name: getattr(row, name) for name in _FINDINGS},
    )


def history_of(episode: Row[Any]) -> History:
    return History(
        sudden_loss=episode.sudden_loss,
        pregnant=episode.pregnant,
        treated_before=episode.treated_before,
        acuity_left=episode.acuity_left,
        acuity_right=episode.acuity_right,
        absent=frozenset(side for side in Laterality if getattr(episode, f"{side}_absent")),
    )


def load_rules(connection: Connection) -> Rules:
    return Rules.model_validate(connection.scalar(select(programme.c.rules)) or {})


def save_rules(connection: Connection, rules: Rules) -> None:
    _start_programme(connection)
    connection.execute(update(programme).values(rules=rules.model_dump()))


def programme_key(connection: Connection) -> str:
    """A secret that stays with the database, from which the audit draw and the exports' opaque ids are made."""
    _start_programme(connection)
    key: str = connection.execute(select(programme.c.audit_key)).scalar_one()
    return key


def _start_programme(connection: Connection) -> None:
    first = upsert(connection, programme).values(id=1, rules={}, audit_key=secrets.token_hex(32))
    connection.execute(first.on_conflict_do_nothing())


def _needs_reader(state: State, tier: Tier) -> bool:
    return state is not State.REVIEWED and tier is not Tier.CLEAR


def _place(connection: Connection, episode: Row[Any]) -> tuple[Placement, State]:
    photographs, history = photographs_of(connection, episode.id), history_of(episode)
    state = State.UNREAD
    if episode.decision_id is None:
        placement = place(photographs, history)
        if placement.tier is Tier.CLEAR:
            placement = place(photographs, history, **_grounds_for_audit(connection, episode))
    else:
        stored = connection.execute(_READINGS.where(reviews.c.id == episode.decision_id)).scalar_one()
        decision = Reading.model_validate_json(stored)
        reopened = place_reopened(decision, photographs, history)
        placement = reopened or place_reviewed(decision, photographs)
        state = State.UNREAD if reopened else State.REVIEWED
    if not State(episode.state).between_reads:
        return placement, state
    so_far = connection.scalars(
        _READINGS.where(reviews.c.episode_id == episode.id, reviews.c.read_round == episode.read_round)
    )
    return place_between_reads(placement, [Reading.model_validate_json(text) for text in so_far]), State(episode.state)


def _grounds_for_audit(connection: Connection, episode: Row[Any]) -> dict[str, bool]:
    row = connection.execute(_AUDIT, {"patient": episode.patient_id}).first()
    if row is None:
        _start_programme(connection)
        return _grounds_for_audit(connection, episode)
    drawn = Rules.model_validate(row.rules).draws_for_audit(row.audit_key, episode.id)
    return {"referable_before": row.referable_before, "drawn_for_audit": drawn}
