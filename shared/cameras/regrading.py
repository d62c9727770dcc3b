"""Grading unread photographs again, once their camera's marks have changed."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, exists, or_, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.cameras import camera_profiles
from retinaq.shared.database.clinic import findings
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.domain import Status, Tier
from retinaq.shared.jobs.backlog import requeue
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.tiers import most_urgent

_SETTLED = timedelta(days=30)  # a patient who was cleared longer ago has had their answer
_UNREAD = (
    select(jobs.c.id, jobs.c.tier_before_profile, *results.c["status", "flagged", "referable", "other_disease"])
    .select_from(jobs.join(results, results.c.id == jobs.c.result_id))
    .where(
        jobs.c.status.not_in([Status.QUEUED, Status.RUNNING, Status.REJECTED, Status.FAILED]),
        ~exists().where(findings.c.job_id == jobs.c.id),  # any reading leaves one on each photograph that it saw
    )
)


def graded_under_other_marks(connection: Connection, camera_id: int, first_job: int, key: str | None) -> Sequence[int]:
    """The camera's photographs from `first_job` on, whose results were made with other marks than those under `key`."""
    return connection.scalars(
        select(jobs.c.id)
        .select_from(jobs.join(results, results.c.id == jobs.c.result_id).join(episodes))
        .outerjoin(camera_profiles, camera_profiles.c.id == results.c.profile_id)
        .where(jobs.c.camera_id == camera_id, jobs.c.id >= first_job, camera_profiles.c.marks_key.is_distinct_from(key))
        .where(or_(jobs.c.created_at > now() - _SETTLED, episodes.c.tier != Tier.CLEAR))
        .order_by(jobs.c.id)
    ).all()


def regrade_unread(connection: Connection, job_ids: Sequence[int]) -> int:
    """Each remembers what its result called for, which limits how far triage lets the patient fall."""
    by_tier: dict[Tier, list[int]] = {}
    for job in connection.execute(_UNREAD.where(jobs.c.id.in_(job_ids))):
        by_tier.setdefault(most_urgent(called_for(job), job.tier_before_profile or Tier.CLEAR), []).append(job.id)
    for tier, ids in by_tier.items():
        connection.execute(update(jobs).where(jobs.c.id.in_(ids)).values(tier_before_profile=tier))
    return requeue(connection, jobs.c.id.in_([job_id for ids in by_tier.values() for job_id in ids]))


def called_for(result: Row[*tuple[Any, ...]] | Photograph) -> Tier:
    if result.flagged or result.referable:
        return Tier.URGENT if result.flagged else Tier.REFER
    if result.status is Status.UNGRADABLE:
        return Tier.UNGRADABLE
    return Tier.AUDIT if result.other_disease else Tier.CLEAR
