"""Episodes with their decisions, as slips, letters and exports word them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row

from retinaq.services.worklist.episodes import EPISODES
from retinaq.services.worklist.review import Review, load_reviews
from retinaq.services.worklist.studies import CaseStudy, studies_by_episode
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.engine import Database
from retinaq.shared.database.register import episodes
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.episode import decision_of, load_rules, photographs_by_episode
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.programme import Rules

AUTOMATED = "automated, not read by a clinician"
_CHUNK = 500


@dataclass(frozen=True)
class Report:
    episode: Row[Any]
    """A row of `EPISODES`."""
    decision: Decision
    photographs: Sequence[Photograph]
    review: Review | None
    """The reading that answers for the decision."""
    rules: Rules
    studies: Sequence[CaseStudy]

    @property
    def due_on(self) -> date | None:
        return self.decision.due_on(self.rules)


def load_reports(connection: Connection, rows: Sequence[Row[Any]], *, with_photographs: bool = True) -> list[Report]:
    """Photographs take most of the time, and neither a slip nor a FHIR report says anything of them."""
    rules, decisions = load_rules(connection), [decision_of(row) for row in rows]
    photographs = photographs_by_episode(connection, [row.id for row in rows if with_photographs])
    answering = reviews.c.id.in_([decision.review_id for decision in decisions if decision.review_id])
    read = {review.episode_id: review for review in load_reviews(connection, answering)}
    studies = studies_by_episode(connection, rows)
    return [
        Report(row, decision, photographs[row.id], read.get(row.id), rules, studies[row.id])
        for row, decision in zip(rows, decisions, strict=True)
    ]


def stream_reports(
    database: Database, conditions: Sequence[ColumnElement[bool]], *, with_photographs: bool = True
) -> Iterator[Report]:
    """Every matching report, in flat memory, with no transaction left open while a slow client takes them."""
    matching, after = EPISODES.where(*conditions).order_by(episodes.c.id).limit(_CHUNK), 0
    while True:
        with database.read() as connection:
            rows = connection.execute(matching.where(episodes.c.id > after)).all()
            reports = load_reports(connection, rows, with_photographs=with_photographs)
        if not reports:
            return
        yield from reports
        after = reports[-1].episode.id
