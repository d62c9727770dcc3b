"""Whom to telephone: patients with an open referral, and those due to be screened again."""

from datetime import date, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection, Select, exists, literal, tuple_

from retinaq.services.http.fields import Day, Line, RowId
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import only_reads, withheld_from
from retinaq.services.worklist.episodes import EPISODES, Scope
from retinaq.services.worklist.referrals import IS_OPEN, Call, load_calls
from retinaq.shared.database.clinic import calls, referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import Refusal
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, Outcome

RECALL_NOTICE = timedelta(days=30)
_POSITION: TypeAdapter[tuple[date, int]] = TypeAdapter(tuple[Day, RowId])


class CallQuery(Scope):
    show: Literal["open", "overdue", "recall", "lost", "done"] = Field(
        "open", description="`lost` is declined or unreachable, and `done` is seen or treated"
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
    reason: str
    referral_id: int | None = None
    action: Action = Action.RECALL
    outcome: Outcome | None = None
    due_on: date
    overdue: bool
    calls: list[Call]


class CallList(BaseModel):
    items: list[CallEntry]
    next: str | None


def call_list(connection: Connection, caller: Caller, query: CallQuery) -> CallList:
    """Whoever has been due for longest comes first."""
    rules, today = load_rules(connection), now().date()
    recall = query.show == "recall"
    wanted = _due_for_recall(rules, today) if recall else _referred(query, today)
    wanted = wanted.where(*query.conditions(caller))
    if only_reads(caller):
        wanted = wanted.where(~withheld_from(caller))
    order = episodes.c["started_on", "id"] if recall else referrals.c["due_on", "id"]
    if query.cursor:
        wanted = wanted.where(tuple_(*order) > tuple_(*map(literal, _position(query.cursor))))
    rows = connection.execute(wanted.order_by(*order).limit(query.limit + 1)).all()
    page = rows[: query.limit]
    notes = load_calls(connection, calls.c.episode_id.in_([row.id for row in page]))
    items = []
    for row in page:
        due_on = rules.due_on(Action.RECALL, row.started_on) if recall else row.due_on
        extras = {
            "due_on": due_on,
            "overdue": due_on < today and (recall or row.outcome == Outcome.OPEN),
            "calls": [note for note in notes if note.episode_id == row.id],
        }
        items.append(CallEntry.model_validate(row._asdict() | extras))
    if len(rows) == len(page):
        return CallList(items=items, next=None)
    last = items[-1]
    return CallList(items=items, next=f"{last.started_on if recall else last.due_on}_{last.referral_id or last.id}")


def _referred(query: CallQuery, today: date) -> Select[*tuple[Any, ...]]:
    which = {
        "open": IS_OPEN,
        "overdue": IS_OPEN & (referrals.c.due_on < today),
        "lost": referrals.c.outcome.in_([Outcome.DECLINED.value, Outcome.UNREACHABLE.value]),
        "done": referrals.c.outcome.in_([Outcome.SEEN.value, Outcome.TREATED.value]),
    }[query.show]
    columns = (referrals.c.id.label("referral_id"), *referrals.c["action", "outcome", "due_on"])
    return EPISODES.add_columns(*columns).join(referrals, referrals.c.episode_id == episodes.c.id).where(which)


def _due_for_recall(rules: Rules, today: date) -> Select[*tuple[Any, ...]]:
    """Each patient's latest screening, once it is nearly a recall interval old, unless its referral is still open."""
    later = episodes.alias("later")
    screened_since = exists().where(
        later.c.patient_id == episodes.c.patient_id, later.c.started_on > episodes.c.started_on
    )
    return EPISODES.where(
        episodes.c.started_on <= today + RECALL_NOTICE - rules.interval(Action.RECALL),
        episodes.c.patient_id.is_not(None),
        ~screened_since,
        ~exists().where(referrals.c.episode_id == episodes.c.id, IS_OPEN),
    )


def _position(cursor: str) -> tuple[date, int]:
    try:
        return _POSITION.validate_python(cursor.split("_"))
    except ValueError:
        raise Refusal("The cursor is not one that this server gave out.") from None
