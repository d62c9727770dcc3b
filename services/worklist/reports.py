"""What stands concluded about an episode. Slips, letters and exports all say this, and nothing else."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row

from retinaq.services.worklist.episodes import EPISODES, photographs_by_episode
from retinaq.services.worklist.referrals import Referral, load_referrals
from retinaq.services.worklist.review import Review, load_reviews
from retinaq.services.worklist.suggestion import suggest
from retinaq.shared.database.clinic import referrals, reviews
from retinaq.shared.database.engine import Database
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import DmeRisk, Laterality, Tier
from retinaq.shared.triage.episode import history_of, load_rules
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Action, EyeReading, Outcome, State

AUTOMATED = "automated, not read by a clinician"
_CHUNK = 500


@dataclass(frozen=True)
class Report:
    episode: Row[Any]
    """A row of `EPISODES`."""
    photographs: Sequence[Photograph]
    reviews: Sequence[Review]
    referrals: Sequence[Referral]
    rules: Rules

    @property
    def is_final(self) -> bool:
        return bool(self.episode.state == State.REVIEWED)

    @property
    def decision(self) -> Review | None:
        """The latest decision, even if the episode has been reopened since."""
        return next((review for review in self.reviews if review.id == self.episode.decision_id), None)

    @property
    def review(self) -> Review | None:
        """The reading that speaks for the episode: the decision, or an urgent first read that was acted on."""
        if self.is_final:
            return self.decision
        acted_on = self.referral and self.referral.review_id
        return next((r for r in self.reviews if r.id == acted_on and r.read_round == self.episode.read_round), None)

    @property
    def referral(self) -> Referral | None:
        return next((r for r in reversed(self.referrals) if r.outcome is not Outcome.WITHDRAWN), None)

    @property
    def eyes(self) -> dict[Laterality, EyeReading]:
        return self.review.reading.eyes if self.review else self.suggested_eyes

    @property
    def suggested_eyes(self) -> dict[Laterality, EyeReading]:
        return suggest(self.photographs, history_of(self.episode), self.decision.reading if self.decision else None)

    @property
    def action(self) -> Action | None:
        """None while an unread patient is neither referable nor cleared."""
        if self.review:
            return self.review.reading.action
        if self.episode.tier is Tier.URGENT or self.episode.dme == DmeRisk.WITHIN_ONE_DISC_DIAMETER:
            return Action.IMMEDIATE
        return {Tier.REFER: Action.ROUTINE, Tier.CLEAR: Action.RECALL}.get(self.episode.tier)

    @property
    def due_on(self) -> date | None:
        if self.referral and self.referral.action is self.action:
            return self.referral.due_on
        start = self.episode.started_on if self.action is Action.RECALL else self.episode.waiting_since.date()
        return self.rules.due_on(self.action, start) if self.action else None


def load_reports(connection: Connection, rows: Sequence[Row[Any]]) -> list[Report]:
    ids, rules = [row.id for row in rows], load_rules(connection)
    photographs = photographs_by_episode(connection, ids)
    read, referred = defaultdict(list), defaultdict(list)
    for review in load_reviews(connection, reviews.c.episode_id.in_(ids)):
        read[review.episode_id].append(review)
    for referral in load_referrals(connection, referrals.c.episode_id.in_(ids)):
        referred[referral.episode_id].append(referral)
    return [Report(row, photographs[row.id], read[row.id], referred[row.id], rules) for row in rows]


def stream_reports(database: Database, conditions: Sequence[ColumnElement[bool]]) -> Iterator[Report]:
    """Every matching report, in flat memory, with no transaction left open while a slow client takes them."""
    matching, after = EPISODES.where(*conditions).order_by(episodes.c.id).limit(_CHUNK), 0
    while True:
        with database.read() as connection:
            reports = load_reports(connection, connection.execute(matching.where(episodes.c.id > after)).all())
        if not reports:
            return
        yield from reports
        after = reports[-1].episode.id
