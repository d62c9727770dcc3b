"""Which changes of a decision or its referral are events for the outbox."""

from typing import Any

from sqlalchemy import Connection, Row

from retinaq.shared import outbox
from retinaq.shared.database.messages import Event
from retinaq.shared.domain import Tier
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.reading import State


def announce_change(connection: Connection, before: Row[Any], after: Decision) -> None:
    """`before` is the row of `episodes` in which `after` has just been stored."""
    was_decided, is_decided = before.state == State.REVIEWED, after.state is State.REVIEWED
    if after.tier is Tier.URGENT and (before.tier is not Tier.URGENT or (was_decided and not is_decided)):
        outbox.announce_case(connection, Event.CASE_URGENT, before)
    if is_decided and (not was_decided or _is_amended(before, after)):
        outbox.announce_case(connection, Event.CASE_DECIDED, before)
        outbox.result_is_owed(connection, before.id)
    if after.referral and after.referral.escalated and not _was_escalated(before):
        outbox.announce_case(connection, Event.REFERRAL_ESCALATED, before, referral=after.referral.id)


def _was_escalated(before: Row[Any]) -> bool:
    if before.decision is None:
        return True
    referral = Decision.model_validate_json(before.decision).referral
    return referral is not None and referral.escalated


def _is_amended(before: Row[Any], after: Decision) -> bool:
    """A decision that a migration emptied is only being worked out again."""
    return before.decision is not None and Decision.model_validate_json(before.decision).review_id != after.review_id
