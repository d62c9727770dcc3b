"""Who waits for a person, and which messages wait for a destination. The cost grows only with what waits."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from retinaq.services.messages.parcels import WAITING
from retinaq.services.messages.watches import referral_is_overdue
from retinaq.services.worklist.listing import is_overdue
from retinaq.services.worklist.referrals import count_escalated
from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.messages import DeliveryState, deliveries, subscriptions
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Tier
from retinaq.shared.outbox import IN_USE
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.reading import Action
from retinaq.shared.triage.tiers import RANKS


@dataclass(frozen=True)
class Waiting:
    urgent_unread: int
    oldest_urgent_seconds: float
    cases_overdue: dict[str, int]  # by tier
    referrals_overdue: dict[str, int]  # by action
    referrals_escalated: int
    messages: int
    oldest_stuck_seconds: float
    messages_failed: int


def waiting(connection: Connection) -> Waiting:
    urgent = select(func.count(), func.min(episodes.c.waiting_since)).where(episodes.c.rank.in_(RANKS[Tier.URGENT]))
    unread, since = connection.execute(urgent).one()
    by_tier = select(episodes.c.tier, func.count()).where(is_overdue(load_rules(connection))).group_by(episodes.c.tier)
    by_action = select(referrals.c.action, func.count()).where(referral_is_overdue()).group_by(referrals.c.action)
    cases, referred = dict(connection.execute(by_tier).all()), dict(connection.execute(by_action).all())
    messages = select(func.count()).select_from(deliveries.join(subscriptions)).where(IN_USE)
    # One that is held back on purpose has a note and no try. One that no courier has come to has neither.
    stuck = select(func.min(deliveries.c.created_at)).where(
        WAITING, (deliveries.c.attempts > 0) | (deliveries.c.note == "")
    )
    return Waiting(
        urgent_unread=unread,
        oldest_urgent_seconds=_age(since),
        cases_overdue={tier.value: cases.get(tier, 0) for tier in Tier if tier is not Tier.CLEAR},
        referrals_overdue={action.value: referred.get(action, 0) for action in Action if action is not Action.RECALL},
        referrals_escalated=count_escalated(connection),
        messages=connection.execute(messages.where(WAITING)).scalar_one(),
        oldest_stuck_seconds=_age(connection.scalar(stuck)),
        messages_failed=connection.execute(messages.where(deliveries.c.state == DeliveryState.FAILED)).scalar_one(),
    )


def _age(moment: datetime | None) -> float:
    return (now() - moment).total_seconds() if moment else 0
