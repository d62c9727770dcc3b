"""A job between the backlog and its outcome.

    queued --admit--> running --claim--> claimed --finish--> an outcome, with its result
       ^                 ^------hand on-----|
       '----------an error, or the lease ran out (`failed` after too many)

Every step is one conditional UPDATE on the ticket, so a message that comes twice, or late, changes nothing. The
statements of the usual path are built once, because building one costs more than running it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, ScalarSelect, bindparam, func, insert, select, update

from retinaq.shared.assessment import Assessment
from retinaq.shared.cameras import schedule
from retinaq.shared.cameras.regrading import regrade_unread
from retinaq.shared.cameras.shots import Shot, file_under_camera
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.results import SUMMARY_FIELDS, results
from retinaq.shared.domain import Method, Stage, Status
from retinaq.shared.jobs.backlog import EXPRESS_LANE, end_jobs, retriage_all
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.register import strays
from retinaq.shared.thresholds.in_force import as_camera_decides

KEPT_STOPPING = "this photograph kept stopping its worker"

_QUEUED = jobs.c.status == Status.QUEUED
_RUNNING = jobs.c.status == Status.RUNNING
_TICKET = (jobs.c.id, jobs.c.attempt, jobs.c.stage)
_SAME_ATTEMPT = (jobs.c.id == bindparam("job")) & (jobs.c.attempt == bindparam("held_attempt"))
_CURRENT = _SAME_ATTEMPT & (jobs.c.stage == bindparam("held_stage")) & _RUNNING
_HELD = _CURRENT & jobs.c.claimed
_BACK_IN_LINE = {"status": Status.QUEUED, "stage": Stage.ENHANCEMENT, "lease_until": None}


def _first_lane(*where: ColumnElement[bool]) -> ScalarSelect[int]:
    return select(jobs.c.lane).where(_QUEUED, *where).order_by(jobs.c.lane).limit(1).scalar_subquery()


def _first_job(*where: ColumnElement[bool]) -> ScalarSelect[int]:
    in_lane = select(jobs.c.id).where(_QUEUED, jobs.c.lane == bindparam("in_lane"), *where)
    return in_lane.order_by(jobs.c.batch_id, jobs.c.id).limit(1).correlate(None).scalar_subquery()


_SURVEY = select(
    select(func.count()).where(_RUNNING).scalar_subquery(),
    _first_lane(),
    _first_lane(jobs.c.lane > bindparam("after_lane")),
)
_ADMIT = (
    update(jobs)
    .where(_QUEUED, jobs.c.id == func.coalesce(_first_job(jobs.c.batch_id > bindparam("after_batch")), _first_job()))
    .values(status=Status.RUNNING, stage=Stage.ENHANCEMENT, attempt=jobs.c.attempt + 1, claimed=False)
    .returning(*_TICKET, jobs.c.batch_id)
)
_CLAIM = update(jobs).where(_CURRENT, ~jobs.c.claimed).returning(*jobs.c["original_key", "camera_id", "batch_id"])
_BATCH = select(*batches.c["site_id", "method", "keep_masks"]).where(batches.c.id == bindparam("batch"))
_CHANGE = update(jobs).where(_HELD).returning(*jobs.c["episode_id", "batch_id", "camera_id"])
_RECORD = insert(results).returning(results.c.id)
_PLAIN_SHOT = Shot()
_LINK = update(jobs).where(_SAME_ATTEMPT)
_EXPIRED = (
    select(*_TICKET, jobs.c.claimed, jobs.c.lease_until)
    .where(_RUNNING, ~jobs.c.lease_until.between(bindparam("earliest"), bindparam("latest")))
    .with_for_update(skip_locked=True)
)


@dataclass(frozen=True)
class Work:
    """What a worker needs to know of its job."""

    original_key: str
    camera_id: int | None  # known once it has been graded before
    site_id: int
    method: Method
    keep_masks: bool


class Admission:
    """Chooses from the backlog: single photographs first, then each site in turn, and each of its batches in turn."""

    def __init__(self, lease: timedelta) -> None:
        self._lease = lease
        self._last_lane = EXPRESS_LANE
        self._last_batch: dict[int, int] = {}

    def admit(self, connection: Connection, window: int) -> list[Ticket]:
        """Lease jobs until `window` of them are running, or none is left."""
        tickets: list[Ticket] = []
        while True:
            running, first, following = connection.execute(_SURVEY, {"after_lane": self._last_lane}).one()
            if running >= window or first is None:
                return tickets
            lane = first if first == EXPRESS_LANE or following is None else following
            turn = {"in_lane": lane, "after_batch": self._last_batch.get(lane, 0), "lease_until": now() + self._lease}
            if job := connection.execute(_ADMIT, turn).first():
                tickets.append(Ticket(job.id, job.attempt, job.stage))
                self._last_batch[lane] = job.batch_id
                if lane != EXPRESS_LANE:
                    self._last_lane = lane
                if running + 1 == window:
                    return tickets


def claim(connection: Connection, ticket: Ticket, lease: timedelta) -> Work | None:
    """Take the job, unless the ticket is void or another worker holds it."""
    job = connection.execute(_CLAIM, _bind(ticket, claimed=True, lease_until=now() + lease)).first()
    if job is None:
        return None
    return Work(job.original_key, job.camera_id, *connection.execute(_BATCH, {"batch": job.batch_id}).one())


def renew(connection: Connection, ticket: Ticket, lease: timedelta) -> None:
    connection.execute(_CHANGE, _bind(ticket, lease_until=now() + lease)).close()


def advance(connection: Connection, ticket: Ticket, stage: Stage, lease: timedelta, *, keep: bool) -> bool:
    """Move to the next stage, and `keep` the job or leave it for another worker. False if it is no longer ours."""
    change = _bind(ticket, stage=stage, claimed=keep, lease_until=now() + lease)
    return connection.execute(_CHANGE, change).first() is not None


def finish(
    connection: Connection, ticket: Ticket, assessment: Assessment, pictures_key: str | None, shot: Shot = _PLAIN_SHOT
) -> bool:
    """Record the outcome under its camera, and triage the patient. Returns whether this attempt's result is stored."""
    ending = _bind(ticket, status=assessment.status, reason=assessment.reason, finished_at=now(), lease_until=None)
    job = connection.execute(_CHANGE, ending).first()
    if job is None:  # or ours after all, if the answer to an earlier commit was lost
        ours = select(results.c.id).where(results.c.job_id == ticket.job_id, results.c.attempt == ticket.attempt)
        return connection.scalar(ours) is not None
    filed = file_under_camera(connection, job.batch_id, job.camera_id, assessment, shot)
    assessment = as_camera_decides(connection, ticket.job_id, filed.profile, filed.named_in(assessment, shot))
    result = {name: getattr(assessment, name) for name in SUMMARY_FIELDS} | {
        "job_id": ticket.job_id,
        "attempt": ticket.attempt,
        "pictures_key": pictures_key,
        "profile_id": filed.profile and filed.profile.id,
        "assessment": assessment.model_dump_json(),
    }
    result_id = connection.scalar(_RECORD, result)
    linked = {"result_id": result_id, "camera_id": filed.camera_id}
    connection.execute(_LINK, {"job": ticket.job_id, "held_attempt": ticket.attempt, **linked})
    retriage_all(connection, [strays.follow_result(connection, ticket.job_id, job.episode_id, assessment)])
    if filed.outdated:
        regrade_unread(connection, [ticket.job_id])
    if filed.camera_id and filed.may_be_due:
        schedule.ask_if_due(connection, filed.camera_id)
    return True


def fault(connection: Connection, ticket: Ticket, reason: str, max_attempts: int) -> None:
    """Count an attempt that went wrong. The job starts again, or ends `failed` with this reason."""
    counting = update(jobs).where(_HELD).values(faults=jobs.c.faults + 1).returning(jobs.c.faults)
    faults = connection.scalar(counting, _bind(ticket))
    if faults is None:
        return
    if faults >= max_attempts:
        end_jobs(connection, jobs.c.id == ticket.job_id, Status.FAILED, reason)
    else:
        release(connection, ticket)


def release(connection: Connection, ticket: Ticket) -> None:
    """Put a job back at the head of its batch, using up no attempt."""
    connection.execute(update(jobs).where(_HELD), _bind(ticket, **_BACK_IN_LINE))


def release_all(connection: Connection) -> None:
    """Put back every running job, when it is known that no worker and no message is left."""
    connection.execute(update(jobs).where(_RUNNING).values(_BACK_IN_LINE))


def recover(
    connection: Connection, lease: timedelta, max_attempts: int, watched_since: datetime, served: Collection[str]
) -> list[Ticket]:
    """Deal with every lease that has run out, and return the tickets to send again.

    Unclaimed, its message was lost or still waits: it is sent again, if its stage is `served`. Claimed, its worker
    is gone. That counts against the photograph only if the lease was last renewed after `watched_since`: otherwise
    the database or the whole machine went away, which is not the photograph's doing.
    """
    moment = now()
    again = []
    # A lease far in the future means that the clock was set back, as a power cut can do.
    for job in connection.execute(_EXPIRED, {"earliest": moment, "latest": moment + 3 * lease}).all():
        ticket = Ticket(job.id, job.attempt, job.stage)
        if job.claimed and watched_since < job.lease_until - lease < moment:
            fault(connection, ticket, KEPT_STOPPING, max_attempts)
        elif job.claimed:
            release(connection, ticket)
        elif job.stage in served:
            connection.execute(update(jobs).where(_CURRENT), _bind(ticket, lease_until=moment + lease))
            again.append(ticket)
    return again


def _bind(ticket: Ticket, **values: object) -> dict[str, object]:
    return {"job": ticket.job_id, "held_attempt": ticket.attempt, "held_stage": ticket.stage, **values}
