"""Reads a stored episode's facts, and writes its decision."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    bindparam,
    delete,
    exists,
    insert,
    or_,
    select,
    union,
    update,
)

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import findings, papers, programme, referrals, reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import upsert
from retinaq.shared.database.register import THESE_EPISODES, episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.domain import DmeRisk, Grade, Laterality, Status, Tier
from retinaq.shared.register.details import Identity
from retinaq.shared.register.links import relink
from retinaq.shared.triage.conflicts import held_back
from retinaq.shared.triage.decision import Advice, Decision, decide, needs_reader
from retinaq.shared.triage.evidence import History, Photograph
from retinaq.shared.triage.facts import Facts, Referral
from retinaq.shared.triage.findings import Finding, findings_of
from retinaq.shared.triage.news import announce_change
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import OtherFinding, Reading, Review, State
from retinaq.shared.triage.referrals import reopen_if_alive
from retinaq.shared.triage.stored_marks import has_marks, load_marks
from retinaq.shared.triage.words import reason_in_words

_OF_RESULT = ("eye_confident", "macula_visible", "severity", "flagged", "referable", "other_disease", "method")

_earlier, _its_episode, _its_patient = jobs.alias(), episodes.alias(), patients.alias()
_own_episode, _own_patient = episodes.alias(), patients.alias()
_IS_COPY = exists().where(
    jobs.c.status != Status.REJECTED,  # such as a logo that the camera exports with every patient
    _earlier.c.sha256 == jobs.c.sha256,
    _earlier.c.id < jobs.c.id,
    _its_episode.c.id == _earlier.c.episode_id + 0,  # the sums keep the planner on the few files with these bytes
    _its_patient.c.id == _its_episode.c.patient_id + 0,
    _own_episode.c.id == jobs.c.episode_id,
    _own_patient.c.id == _own_episode.c.patient_id,
    _its_patient.c.site_id + 0 == _own_patient.c.site_id,
    _its_patient.c.identifier != _own_patient.c.identifier,
)

PHOTOGRAPHS = (
    select(
        *jobs.c["id", "episode_id", "status", "reason", "eye", "identity", "tier_before_profile", "caution"],
        _IS_COPY.label("is_copy"),
        results.c.status.label("result_status"),
        results.c.eye.label("detected_eye"),
        *results.c["grade", "dme", *_OF_RESULT],
    )
    .outerjoin(results, results.c.id == jobs.c.result_id)
    .order_by(jobs.c.id)
)
"""Rows for `photograph_of`."""

DERIVED = (
    *("decision", "tier", "rank", "severity", "reason", "grade", "dme", "state", "advice", "findings_digest"),
    *("referral_id", "being_graded", "found_referable", "patient_status", "has_left", "recall_on", "recall_put_off"),
)
"""The columns of `episodes` that `retriage` fills from the facts, and nothing else writes."""

# These run for every result, so they are built once.
_LOCK = select(episodes).where(episodes.c.id == bindparam("episode")).with_for_update(key_share=True)
_LOCK_THESE = (
    select(episodes).where(episodes.c.id.in_(THESE_EPISODES)).order_by(episodes.c.id).with_for_update(key_share=True)
)
_THEIR_PHOTOGRAPHS = PHOTOGRAPHS.where(jobs.c.episode_id.in_(THESE_EPISODES))
_FINDINGS = select(*findings.c["job_id", "finding"]).join(jobs).order_by(findings.c.id)
_OWN_FINDINGS = _FINDINGS.where(jobs.c.episode_id == bindparam("episode"))
_OWN_REVIEWS = select(reviews).where(reviews.c.episode_id == bindparam("episode")).order_by(reviews.c.id)
_OWN_REFERRALS = select(referrals).where(referrals.c.episode_id == bindparam("episode")).order_by(referrals.c.id)
_WAS_READ = or_(
    exists().where(findings.c.job_id == jobs.c.id, jobs.c.episode_id == episodes.c.id),
    *(exists().where(table.c.episode_id == episodes.c.id) for table in (reviews, referrals)),
)
_READ_OR_MARKED = (
    select(episodes.c.id, _WAS_READ, has_marks())
    .outerjoin_from(episodes, patients)
    .where(episodes.c.id.in_(THESE_EPISODES))
)
_known = patients.alias("known")
_NAMESAKES = (  # until a person decides, a misspelt name under a known ID may be the known patient
    select(patients.c.id).join(
        _known, (_known.c.site_id == patients.c.site_id) & (_known.c.identifier == patients.c.identifier)
    )
)
_REFERABLE_BEFORE = exists().where(
    episodes.c.patient_id.in_(_NAMESAKES.where(_known.c.id == bindparam("patient"))),
    episodes.c.id != bindparam("episode"),
    episodes.c.started_on <= bindparam("day"),
    episodes.c.found_referable,
)
_LINKED = select(patients.c.id).join(_known, _known.c.link == patients.c.link)
_REFERABLE_ELSEWHERE = exists().where(
    episodes.c.patient_id.in_(_LINKED.where(_known.c.id == bindparam("patient"), patients.c.id != _known.c.id)),
    episodes.c.started_on <= bindparam("day"),
    episodes.c.found_referable,
)
_TOLD_OTHERWISE = exists().where(papers.c.episode_id == bindparam("episode"), papers.c.advice != Advice.RECALL.value)
_AUDIT = select(
    *programme.c["rules", "audit_key"],
    _REFERABLE_BEFORE.label("referable_before"),
    _REFERABLE_ELSEWHERE.label("referable_elsewhere"),
    _TOLD_OTHERWISE.label("told_otherwise"),
)
_NUMBERED_OR_MARKED = (
    select(patients.c.id, has_marks().label("marked"))
    .join(episodes)
    .where(episodes.c.id.in_(THESE_EPISODES), patients.c.programme_id.is_not(None) | has_marks())
)
_FOUND_REFERABLE = select(episodes.c.id).where(episodes.c.id.in_(THESE_EPISODES), episodes.c.found_referable)
_UPDATE = update(episodes).where(episodes.c.id == bindparam("episode"))
_EPISODES_A_QUERY = 200


class _Outline(NamedTuple):
    """All the facts of most episodes, and whether there are more. Triage changes none of it."""

    photographs: Sequence[Photograph] = ()
    was_read: bool = False
    is_marked: bool = False


def retriage(connection: Connection, episode_id: int) -> None:
    """Decide an episode again, under its lock. Call it in every transaction that changes one of its facts."""
    retriage_in_turn(connection, [episode_id])


def retriage_in_turn(connection: Connection, episode_ids: Sequence[int]) -> None:
    """The same for several different episodes, in this order, with a few queries for many of them."""
    for some in batched(episode_ids, _EPISODES_A_QUERY):
        locked = {row.id: row for row in connection.execute(_LOCK_THESE, {"episodes": some})}
        outlines = _outlines(connection, some)
        for episode in filter(None, map(locked.get, some)):
            _decide_again(connection, episode, _facts(connection, episode, outlines[episode.id]))


def _decide_again(connection: Connection, episode: Row[Any], facts: Facts) -> None:
    if reopen_if_alive(connection, facts):
        facts = load_facts(connection, episode)
    decision = decide(facts)
    if decision.tier is Tier.CLEAR and not facts.final:
        decision = decide(_with_grounds_for_audit(connection, episode, facts))
    values = _columns(decision, episode.started_on)
    if all(getattr(episode, name) == value for name, value in values.items()):
        return
    if needs_reader(decision.state, decision.tier) and not _is_waiting(episode):
        values["waiting_since"] = now()
    connection.execute(_UPDATE, {"episode": episode.id, **values})
    announce_change(connection, episode, decision)


def lock_patients(connection: Connection, patient_ids: Iterable[int | None], also: Iterable[int | None]) -> list[int]:
    """Lock every episode under these patients' IDs or linked to them, and `also` some others. Returns them by day.

    That is the order in which to triage them: a clinician's finding keeps later screenings from being cleared.
    """
    known = _known.c.id.in_(set(filter(None, patient_ids)))
    theirs = episodes.c.patient_id.in_(union(_NAMESAKES.where(known), _LINKED.where(known)))
    ids = {*connection.scalars(select(episodes.c.id).where(theirs)), *filter(None, also)}
    locking = select(*episodes.c["started_on", "id"]).where(episodes.c.id.in_(ids)).order_by(episodes.c.id)
    return [row.id for row in sorted(connection.execute(locking.with_for_update(key_share=True)))]


def retriage_patients(connection: Connection, patient_ids: Iterable[int | None], also: Iterable[int | None]) -> None:
    """Decide again every episode that a reading or a correction can bear on."""
    changed = list(patient_ids)
    related = lock_patients(connection, {*changed, *relink(connection, changed)}, also)
    before = _found_referable(connection, related)
    retriage_in_turn(connection, related)
    # Two records under one ID can be screened on the same day, and then a finding in one bears on the other.
    if _found_referable(connection, related) != before:
        retriage_in_turn(connection, related[:-1])


def _found_referable(connection: Connection, episode_ids: list[int]) -> set[int]:
    return set(connection.scalars(_FOUND_REFERABLE, {"episodes": episode_ids})) if len(episode_ids) > 1 else set()


def link_new_patients(connection: Connection, episode_ids: Iterable[int | None]) -> None:
    """A new photograph may have brought its patient a programme-wide ID, or particulars that put a link in doubt.

    It also shows that a patient who was marked as dead or moved is here after all.
    """
    owners = connection.execute(_NUMBERED_OR_MARKED, {"episodes": list(set(episode_ids))}).all()
    if not owners:
        return
    changed = relink(connection, [owner.id for owner in owners]) | {owner.id for owner in owners if owner.marked}
    if changed:
        retriage_patients(connection, changed, [])


def with_copies_of(connection: Connection, episode_ids: Iterable[int]) -> set[int]:
    """The episodes that hold a later copy of one of these episodes' photographs."""
    copies = select(jobs.c.episode_id).join(
        _earlier, (_earlier.c.sha256 == jobs.c.sha256) & (_earlier.c.id < jobs.c.id)
    )
    return set(
        filter(
            None,
            connection.scalars(
                copies.where(_earlier.c.episode_id.in_(episode_ids), _earlier.c.status != Status.REJECTED)
            ),
        )
    )


def retriage_undecided(connection: Connection) -> None:
    """Decide the episodes whose decision a migration has emptied."""
    undecided = (
        select(episodes.c.id).where(episodes.c.decision.is_(None)).order_by(episodes.c.started_on, episodes.c.id)
    )
    retriage_in_turn(connection, connection.scalars(undecided).all())


def lock_episode(connection: Connection, episode_id: int) -> Row[Any] | None:
    return connection.execute(_LOCK, {"episode": episode_id}).first()


def decision_of(episode: Row[Any]) -> Decision:
    return Decision.model_validate_json(episode.decision)


def load_facts(connection: Connection, episode: Row[Any]) -> Facts:
    """All but the grounds for audit, which matter only to a patient who would be cleared."""
    return _facts(connection, episode, _outlines(connection, [episode.id]).get(episode.id, _Outline()))


def photographs_by_episode(connection: Connection, episode_ids: Iterable[int]) -> dict[int, list[Photograph]]:
    found = defaultdict(list)
    for row in connection.execute(_THEIR_PHOTOGRAPHS, {"episodes": list(episode_ids)}).all():
        found[row.episode_id].append(photograph_of(row))
    return found


def _outlines(connection: Connection, episode_ids: Sequence[int]) -> dict[int, _Outline]:
    photographs = photographs_by_episode(connection, episode_ids)
    rows = connection.execute(_READ_OR_MARKED, {"episodes": episode_ids})
    return {id_: _Outline(photographs[id_], was_read, is_marked) for id_, was_read, is_marked in rows}


def _facts(connection: Connection, episode: Row[Any], outline: _Outline) -> Facts:
    own = {"episode": episode.id}
    facts = Facts(
        photographs=outline.photographs,
        screened_on=episode.started_on,
        waiting_from=(episode.waiting_since if _is_waiting(episode) else now()).date(),
        history=history_of(episode),
        decision_id=episode.decision_id,
        read_round=episode.read_round,
        disputed=episode.disputed,
        held_tier=episode.held_tier,
    )
    if outline.is_marked:
        presence, own_recall = load_marks(connection, episode)
        facts = replace(facts, presence=presence, own_recall=own_recall)
    if not outline.was_read:
        return facts
    read = replace(
        facts,
        findings=[_finding_of(row) for row in connection.execute(_OWN_FINDINGS, own)],
        reviews=[review_of(row) for row in connection.execute(_OWN_REVIEWS, own)],
        referrals=[Referral(**row._asdict()) for row in connection.execute(_OWN_REFERRALS, own)],
    )
    return held_back(read)


def load_findings(connection: Connection, which: ColumnElement[bool]) -> list[Finding]:
    """Those on the jobs that match."""
    return [_finding_of(row) for row in connection.execute(_FINDINGS.where(which))]


def save_findings(connection: Connection, facts: Facts, review: Review, *, decides: bool, acted_on: bool) -> None:
    """A decision replaces the findings on its episode's photographs. A read that awaits another only adds to them."""
    if decides:
        answered = [int(p.id) for p in facts.photographs if not p.pending]
        connection.execute(delete(findings).where(findings.c.job_id.in_(answered)))
    for finding in findings_of(review, facts.photographs, acted_on=acted_on):
        connection.execute(insert(findings), {"job_id": int(finding.photograph), "finding": finding.stored()})


def take_back_findings(connection: Connection, facts: Facts, review: Review) -> list[Finding]:
    """Remove those of a read that its reader replaces, and return them."""
    own = findings.c.job_id.in_([int(p.id) for p in facts.photographs])
    connection.execute(delete(findings).where(own, findings.c.finding["review_id"].as_integer() == review.id))
    return [finding for finding in facts.findings if finding.review_id == review.id]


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
        side_confirmed=row.eye not in (None, row.detected_eye) and Identity.load(row.identity).confirmed_eye is row.eye,
        is_copy=row.is_copy,
        tier_before_profile=row.tier_before_profile,
        caution=row.caution,
        grade=None if row.grade is None else Grade(row.grade),
        dme=None if row.dme is None else DmeRisk(row.dme),
        **{name: getattr(row, name) for name in _OF_RESULT},
    )


def review_of(row: Row[Any]) -> Review:
    return Review(
        id=row.id,
        read_round=row.read_round,
        read_on=row.created_at.date(),
        reading=Reading.model_validate_json(row.reading),
        other_findings=tuple(map(OtherFinding, row.other_findings)),
        note=row.note,
        earlier_notes=tuple(row.earlier_notes),
        unconfirmed=row.unconfirmed,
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
    connection.execute(upsert(connection, programme).values(id=1).on_conflict_do_nothing())


def _finding_of(row: Row[Any]) -> Finding:
    return Finding(photograph=str(row.job_id), **row.finding)


def _is_waiting(episode: Row[Any]) -> bool:
    return needs_reader(State(episode.state), episode.tier)


def _with_grounds_for_audit(connection: Connection, episode: Row[Any], facts: Facts) -> Facts:
    own = {"patient": episode.patient_id, "episode": episode.id, "day": episode.started_on}
    row = connection.execute(_AUDIT, own).first()
    if row is None:
        _start_programme(connection)
        return _with_grounds_for_audit(connection, episode, facts)
    drawn = Rules.model_validate(row.rules).draws_for_audit(row.audit_key, episode.id)
    earlier = {name: getattr(row, name) for name in ("referable_before", "referable_elsewhere", "told_otherwise")}
    return replace(facts, drawn_for_audit=drawn, **earlier)


def _columns(decision: Decision, screened_on: date) -> dict[str, object]:
    """The decision, and the copies of its parts by which episodes are sorted and chosen."""
    found = decision.model_dump_json(include={"eyes", "other_findings"}, exclude_defaults=True)
    worded = {
        "decision": decision.model_dump_json(exclude_defaults=True),
        "reason": reason_in_words(decision),
        "state": decision.state.value,
        "advice": decision.advice.value,
        "findings_digest": hashlib.sha256(found.encode()).hexdigest()[:16],
        "referral_id": decision.referral and decision.referral.id,
        "patient_status": decision.presence.status.value,
        "has_left": decision.presence.has_left,
        "recall_on": decision.own_recall and decision.own_recall.due_on(screened_on),
        "recall_put_off": bool(decision.own_recall and decision.own_recall.may_be_longer),
    }
    return {name: worded[name] if name in worded else getattr(decision, name) for name in DERIVED}
