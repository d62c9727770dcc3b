"""Whom to telephone: patients with a referral, those whose result has changed, and those due to be screened again."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection, Row, Select, exists, literal, select, tuple_

from retinaq.services.follow_up.papers import RESULT_CHANGED, earlier_advice
from retinaq.services.http.fields import Day, Line, RowId
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import only_reads, withheld_from
from retinaq.services.worklist.episodes import EPISODES, Scope
from retinaq.services.worklist.referrals import IS_CURRENT, IS_ESCALATED, Call, load_calls
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import calls, referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.domain import Tier
from retinaq.shared.refusal import Refusal
from retinaq.shared.triage.care import HospitalTreatment
from retinaq.shared.triage.decision import Advice
from retinaq.shared.triage.episode import decision_of, load_rules
from retinaq.shared.triage.facts import Referral
from retinaq.shared.triage.marks import PatientStatus
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import ATTENDED, Action, Outcome
from retinaq.shared.triage.steps import Step

RECALL_NOTICE = timedelta(days=30)
_POSITION: TypeAdapter[tuple[date, int]] = TypeAdapter(tuple[Day, RowId])
_Show = Literal["open", "overdue", "escalated", "missed", "untreated", "changed", "recall", "lost", "done", "left"]
_LOST = [Outcome.DECLINED.value, Outcome.UNREACHABLE.value]
_IS_OPEN = referrals.c.outcome == Outcome.OPEN.value


class CallQuery(Scope):
    show: _Show = Field(
        "open",
        description="`escalated` are urgent and unreachable, `missed` have an appointment that was missed or is past, "
        "`untreated` await treatment, `changed` have an outdated slip or letter, `lost` declined or are unreachable, "
        "`done` were seen or treated, and `left` are marked dead, moved or opted out",
    )
    cursor: Line | None = None
    limit: int = Field(100, ge=1, le=500)


class CallEntry(BaseModel):
    id: int = Field(description="The case")
    patient: str | None
    name: str | None
    file: str | None
    variant: int | None
    phone: str | None
    site: str
    started_on: date
    tier: Tier
    reason: str
    advice: Advice = Field(description="What the patient's slip would say now")
    earlier_advice: Advice | None = Field(description="What an outdated slip or letter told them")
    referral_id: int | None
    action: Action | None = Field(description="Null only on the `changed` and `left` lists, while there is no result")
    outcome: Outcome | None
    due_on: date
    overdue: bool
    calls: list[Call]
    referral: Referral | None = Field(description="With its hospital, appointment and report")
    patient_status: PatientStatus


class CallList(BaseModel):
    items: list[CallEntry]
    next: str | None


def call_list(connection: Connection, caller: Caller, query: CallQuery) -> CallList:
    """Whoever has been due for longest comes first or, without a referral, whoever was screened first."""
    rules, today = load_rules(connection), now().date()
    if query.show in ("recall", "changed", "left"):
        wanted = due_for_recall(rules, today) if query.show == "recall" else _unreferred(query)
        day, key = episodes.c["started_on", "id"]
    else:
        wanted = _referred(query, today)
        day, key = referrals.c["due_on", "id"]
    wanted = wanted.add_columns(day.label("position_day"), key.label("position_id")).where(*query.conditions(caller))
    if only_reads(caller):
        wanted = wanted.where(~withheld_from(caller))
    if query.cursor:
        wanted = wanted.where(tuple_(day, key) > tuple_(*map(literal, _position(query.cursor))))
    rows = connection.execute(wanted.order_by(day, key).limit(query.limit + 1)).all()
    page = rows[: query.limit]
    ids = [row.id for row in page]
    notes, earlier = load_calls(connection, calls.c.episode_id.in_(ids)), earlier_advice(connection, ids)
    unmet = _unmet_referrals(connection, caller, page) if query.show == "recall" else {}
    items = []
    for row in page:
        extras = _decided(unmet.get(row.patient_id, row), rules, today)
        if query.show == "recall":
            extras |= {"referral_id": None, "referral": None}
            if row.patient_id not in unmet:
                due_on = decision_of(row).next_screening(rules, row.started_on)
                extras |= {"action": Action.RECALL, "outcome": None, "due_on": due_on, "overdue": due_on < today}
        extras |= {"earlier_advice": earlier.get(row.id), "calls": [n for n in notes if n.episode_id == row.id]}
        items.append(CallEntry.model_validate(row._asdict() | extras))
    more = len(rows) > len(page)
    return CallList(items=items, next=f"{page[-1].position_day}_{page[-1].position_id}" if more else None)


def _decided(episode: Row[Any], rules: Rules, today: date) -> dict[str, Any]:
    """A patient with no result yet is due now, for the photographs or the reading that would give one."""
    decision = decision_of(episode)
    due_on, referral = decision.due_on(rules) or today, decision.referral
    return {
        "tier": decision.tier,
        "reason": episode.reason,
        "advice": decision.advice,
        "referral": referral,
        "referral_id": referral and referral.id,
        "action": decision.action or (referral and referral.action),
        "outcome": referral and referral.outcome,
        "due_on": due_on,
        "overdue": due_on < today and (referral is None or referral.outcome is Outcome.OPEN),
    }


def _unmet_referrals(connection: Connection, caller: Caller, page: Sequence[Row[Any]]) -> dict[int, Row[Any]]:
    """For each of these patients, the most urgent screening for which they have still to see an eye doctor."""
    theirs = select(episodes).where(episodes.c.patient_id.in_([row.patient_id for row in page]))
    if only_reads(caller):
        theirs = theirs.where(~withheld_from(caller))
    screenings = [(row, decision_of(row).steps) for row in connection.execute(theirs)]
    mildest_first = (Step.DILATED_EXAM, Step.REFER, Step.REFER_NOW)
    return {row.patient_id: row for step in mildest_first for row, steps in screenings if step in steps}


def _unreferred(query: CallQuery) -> Select[*tuple[Any, ...]]:
    if query.show == "changed":
        return EPISODES.where(RESULT_CHANGED, episodes.c.patient_status != PatientStatus.DEAD.value)
    gone = [status.value for status in PatientStatus if status is not PatientStatus.ACTIVE]
    later = episodes.alias("later")
    has_later = exists().where(later.c.patient_id == episodes.c.patient_id, later.c.id > episodes.c.id)
    return EPISODES.where(episodes.c.patient_status.in_(gone), ~has_later)


def _referred(query: CallQuery, today: date) -> Select[*tuple[Any, ...]]:
    which = {
        "open": _IS_OPEN,
        "overdue": _IS_OPEN & (referrals.c.due_on < today),
        "escalated": IS_ESCALATED,
        "missed": _IS_OPEN & (referrals.c.missed | (referrals.c.appointment_on < today)),
        "untreated": (referrals.c.outcome == Outcome.SEEN.value)
        & (referrals.c.treatment == HospitalTreatment.PLANNED.value)
        & (episodes.c.patient_status != PatientStatus.DEAD.value),
        "lost": referrals.c.outcome.in_(_LOST),
        "done": referrals.c.outcome.in_([outcome.value for outcome in ATTENDED]),
    }[query.show]
    return EPISODES.join(referrals, IS_CURRENT).where(which)


def due_for_recall(rules: Rules, today: date) -> Select[*tuple[Any, ...]]:
    """Each patient's latest screening, once it is nearly due again, unless they have left or its referral is open.

    To be in a camp's register, and not photographed, is no screening. One under a linked record counts, but for a
    patient whose referral was never met: the other site's list would not show that.
    """
    later = episodes.alias("later")
    screened_since = exists().where(
        later.c.patient_id == episodes.c.patient_id,
        later.c.started_on > episodes.c.started_on,
        jobs.c.episode_id == later.c.id,
    )
    linked = patients.alias("linked")
    screened_elsewhere = exists().where(
        linked.c.link == patients.c.link,
        later.c.patient_id == linked.c.id,
        later.c.started_on > episodes.c.started_on,
        jobs.c.episode_id == later.c.id,
    )
    is_lost = exists().where(referrals.c.id == episodes.c.referral_id, referrals.c.outcome.in_(_LOST))
    horizon = today + RECALL_NOTICE
    last_day = horizon - rules.interval(Action.RECALL)
    return EPISODES.where(
        ((episodes.c.started_on <= last_day) & ~episodes.c.recall_put_off) | (episodes.c.recall_on <= horizon),
        ~episodes.c.has_left,
        episodes.c.patient_id.is_not(None),
        exists().where(jobs.c.episode_id == episodes.c.id) | episodes.c.decision_id.is_not(None),
        ~screened_since,
        ~screened_elsewhere | is_lost,
        ~exists().where(referrals.c.episode_id == episodes.c.id, _IS_OPEN),
    )


def _position(cursor: str) -> tuple[date, int]:
    try:
        return _POSITION.validate_python(cursor.split("_"))
    except ValueError:
        raise Refusal("The cursor is not one that this server gave out.") from None
