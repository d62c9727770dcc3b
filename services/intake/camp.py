"""Each patient's next step, for the people at the camp."""

from typing import Any

from sqlalchemy import Connection, Row, exists, select

from retinaq.services.intake.schemas import Advice, Visit, VisitQuery, Visits
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.domain import Tier

_PHOTOGRAPHED = jobs.join(episodes, episodes.c.id == jobs.c.episode_id).outerjoin(patients)
# Triage's own words for why a patient is neither referred nor cleared, the first to act on first.
_ADVICE = {
    "pending": Advice.WAIT,
    "poor photograph": Advice.RETAKE,
    "file rejected": Advice.RETAKE,
    "file failed": Advice.RETAKE,
    "side ": Advice.CHECK_SIDE,
    "eye missing": Advice.EYE_MISSING,
}


def visits(connection: Connection, batch_id: int, query: VisitQuery) -> Visits:
    """The batch's patients, whoever was photographed last first."""
    later = jobs.alias()
    superseded = exists().where(later.c.episode_id == jobs.c.episode_id, later.c.id > jobs.c.id)
    chosen = (
        select(*jobs.c["id", "path", "episode_id"], *episodes.c["tier", "reason"], *patients.c["identifier", "name"])
        .select_from(_PHOTOGRAPHED)
        # The sum keeps the planner on the episode's few jobs, and off the batch's many.
        .where(jobs.c.batch_id == batch_id, ~superseded.where(later.c.batch_id + 0 == batch_id))
    )
    if query.tier:
        chosen = chosen.where(episodes.c.tier == query.tier)
    if query.cursor:
        chosen = chosen.where(jobs.c.id < query.cursor)
    rows = connection.execute(chosen.order_by(jobs.c.id.desc()).limit(query.limit + 1)).all()
    shown = rows[: query.limit]
    return Visits(items=[_visit(row) for row in shown], next=shown[-1].id if len(rows) > query.limit else None)


def _visit(row: Row[Any]) -> Visit:
    if row.tier is Tier.UNGRADABLE:
        advice = next((advice for words, advice in _ADVICE.items() if words in row.reason), Advice.REFER)
    else:
        advice = Advice.REFER if row.tier in (Tier.URGENT, Tier.REFER) else Advice.DONE
    return Visit(
        episode=row.episode_id,
        patient=row.identifier,
        name=row.name,
        file=row.path,
        tier=row.tier,
        advice=advice,
        reason=row.reason,
    )
