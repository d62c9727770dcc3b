"""Each patient's next step, for the people at the camp."""

from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row, Select, exists, literal, select

from retinaq.services.intake.doubts import unphotographed
from retinaq.services.intake.jobs import JOBS, shown
from retinaq.services.intake.schemas import Advice, Job, Jobs, Visit, VisitQuery, Visits
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.domain import Status, Tier
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.episode import decision_of
from retinaq.shared.triage.reasons import Code
from retinaq.shared.triage.steps import RETAKES, Step
from retinaq.shared.triage.unmet import referred_from_other_screenings
from retinaq.shared.triage.words import STEP_NAMES

_PHOTOGRAPHED = jobs.join(episodes, episodes.c.id == jobs.c.episode_id).outerjoin(patients)
_MARK = 2**48
_STEP_COLOURS = {
    Step.REFER_NOW: Tier.URGENT,
    Step.REFER: Tier.REFER,
    Step.DILATED_EXAM: Tier.REFER,
    Step.WAIT: None,
    **dict.fromkeys((Step.RETAKE_RIGHT, Step.RETAKE_LEFT, Step.CHECK_SIDE, Step.RETRY), Tier.UNGRADABLE),
}
# Why a patient is neither referred nor cleared, the first to act on first.
_ADVICE = {
    Advice.WAIT: {Code.PENDING},
    Advice.RETAKE: {Code.POOR_PHOTOGRAPH, Code.NO_MACULA, Code.FILE_REJECTED, Code.FILE_FAILED, Code.SOMEONE_ELSES},
    Advice.CHECK_SIDE: {Code.SIDE_UNKNOWN, Code.SIDE_IN_CONFLICT, Code.ABSENT_BUT_PHOTOGRAPHED},
    Advice.EYE_MISSING: {Code.EYE_MISSING, Code.NOT_PHOTOGRAPHED},
}


def visits(connection: Connection, batch_id: int, query: VisitQuery) -> Visits:
    """The batch's patients: whoever was photographed last first, and then those who have no photograph."""
    photographed, others = _photographed(batch_id), unphotographed(batch_id)
    # A cursor is a job's id above this mark, and an episode's id below it.
    photographed = photographed.add_columns((jobs.c.id + _MARK).label("place")).order_by(jobs.c.id.desc())
    others = others.add_columns(episodes.c.id.label("place"), literal("").label("path")).order_by(episodes.c.id.desc())
    if query.cursor:
        photographed = photographed.where(jobs.c.id < query.cursor - _MARK)
        others = others.where(episodes.c.id < query.cursor)
    rows: list[Row[Any]] = []
    for chosen in (photographed, others):
        if len(rows) <= query.limit:
            in_tier = chosen.where(episodes.c.tier == query.tier) if query.tier else chosen
            rows += connection.execute(in_tier.limit(query.limit + 1 - len(rows)))
    page = rows[: query.limit]
    referred = referred_from_other_screenings(connection, [row.id for row in page])
    items = [_visit(row, referral_open=row.id in referred) for row in page]
    return Visits(items=items, next=page[-1].place if len(rows) > query.limit else None)


def to_retake(connection: Connection, batch_id: int, most: int) -> Jobs:
    """The batch's ungradable photographs whose eye has no good one yet."""
    poor = JOBS.add_columns(episodes.c.decision).where(jobs.c.batch_id == batch_id, jobs.c.status == Status.UNGRADABLE)
    with connection.execute(poor.where(episodes.c.decision.is_not(None))) as rows:
        wanted = list(islice((job for row in rows if _is_wanted_again(job := shown(row), decision_of(row))), most + 1))
    return Jobs(items=wanted[:most], next=wanted[most - 1].id if len(wanted) > most else None)


def badges(visit: Visit) -> list[tuple[str, Tier | None]]:
    """The steps for the people at the camp, each with the tier whose colour it takes."""
    steps = [(STEP_NAMES[step], tier) for step, tier in _STEP_COLOURS.items() if step in visit.steps]
    if Code.NOT_PHOTOGRAPHED in {reason.code for reason in visit.reasons}:
        steps = [step for step in steps if step[1] is not Tier.UNGRADABLE] + [("Not photographed", Tier.UNGRADABLE)]
    if visit.referral_open:
        steps.append(("Referred before, not yet seen", Tier.REFER))
    if visit.identity_in_doubt or not visit.patient:
        steps = [step for step in steps if step[1] is not Tier.UNGRADABLE or visit.patient]
        return [*steps, ("Check who it is", Tier.UNGRADABLE)]
    is_done = visit.advice is Advice.DONE or visit.steps == [Step.RECALL]  # as when the hospital has seen them
    return steps or [("Done", Tier.CLEAR) if is_done else (visit.advice.capitalize(), visit.tier)]


def _is_wanted_again(job: Job, decision: Decision) -> bool:
    return any(RETAKES[side] in decision.steps for side in ([job.eye] if job.eye else RETAKES))


def _photographed(batch_id: int) -> Select[Any]:
    """Each episode once, with its latest photograph in the batch."""
    later = jobs.alias()
    superseded = exists().where(later.c.episode_id == jobs.c.episode_id, later.c.id > jobs.c.id)
    return (
        select(
            jobs.c.path, *episodes.c["id", "tier", "reason", "decision"], *patients.c["identifier", "name", "variant"]
        )
        .select_from(_PHOTOGRAPHED)
        # The sum keeps the planner on the episode's few jobs, and off the batch's many.
        .where(jobs.c.batch_id == batch_id, ~superseded.where(later.c.batch_id + 0 == batch_id))
    )


def _visit(row: Row[Any], *, referral_open: bool) -> Visit:
    decision = decision_of(row)
    return Visit(
        episode=row.id,
        patient=row.identifier,
        name=row.name,
        file=row.path,
        identity_in_doubt=bool(row.variant) or decision.presence.death_in_doubt,
        patient_status=decision.presence.status,
        referral_open=referral_open,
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
