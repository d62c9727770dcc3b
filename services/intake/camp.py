"""Each patient's next step, for the people at the camp."""

from typing import Any

from sqlalchemy import Connection, Row, exists, select

from retinaq.services.intake.schemas import Advice, Visit, VisitQuery, Visits
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.domain import Tier
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.episode import decision_of
from retinaq.shared.triage.reasons import Code

_PHOTOGRAPHED = jobs.join(episodes, episodes.c.id == jobs.c.episode_id).outerjoin(patients)
# Why a patient is neither referred nor cleared, the first to act on first.
_ADVICE = {
    Advice.WAIT: {Code.PENDING},
    Advice.RETAKE: {Code.POOR_PHOTOGRAPH, Code.NO_MACULA, Code.FILE_REJECTED, Code.FILE_FAILED},
    Advice.CHECK_SIDE: {Code.SIDE_UNKNOWN, Code.SIDE_IN_CONFLICT, Code.ABSENT_BUT_PHOTOGRAPHED},
    Advice.EYE_MISSING: {Code.EYE_MISSING, Code.NOT_PHOTOGRAPHED},
}


def visits(connection: Connection, batch_id: int, query: VisitQuery) -> Visits:
    """The batch's patients, whoever was photographed last first."""
    later = jobs.alias()
    superseded = exists().where(later.c.episode_id == jobs.c.episode_id, later.c.id > jobs.c.id)
    chosen = (
        select(
            *jobs.c["id", "path", "episode_id"],
            *episodes.c["tier", "reason", "decision"],
            *patients.c["identifier", "name"],
        )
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
    decision = decision_of(row)
    return Visit(
        episode=row.episode_id,
        patient=row.identifier,
        name=row.name,
        file=row.path,
        tier=row.tier,
        advice=_advice(decision),
        steps=list(decision.steps),
        reason=row.reason,
        reasons=list(decision.reasons),
    )


def _advice(decision: Decision) -> Advice:
    if decision.tier is not Tier.UNGRADABLE:
        return Advice.REFER if decision.tier in (Tier.URGENT, Tier.REFER) else Advice.DONE
    codes = {reason.code for reason in decision.reasons}
    return next((advice for advice, causes in _ADVICE.items() if codes & causes), Advice.REFER)
