"""When a camera's dust is looked at, and by which worker.

    not due --30 new patients--> due --admit--> sent --claim--> claimed --end--> not due

As with jobs, each step is a conditional UPDATE, and a look whose worker is gone starts again when its lease runs out.
No statement here reads more than a camera's latest photographs.
"""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, distinct, exists, func, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Status

PATIENTS_A_LOOK = 30
SAMPLE = 60  # photographs that the marks are learned from, at most
WINDOW = 240  # the latest photographs, among which those are chosen, and which a new profile has graded again

WHOSE = func.coalesce(episodes.c.patient_id, -episodes.c.id)
"""Stands for a photograph's patient, or for its episode while it has none."""

_DUE = cameras.c.learning_from > 0  # a range, for which both planners take the index
_NOT_DUE = {"learning_from": None, "learning_faults": 0, "learning_claimed_at": None, "learning_until": None}
_LATEST = select(*jobs.c["id", "episode_id", "batch_id"]).where(jobs.c.camera_id == bindparam("camera"))
_latest = _LATEST.order_by(jobs.c.id.desc()).limit(bindparam("count")).subquery()
_PATIENTS = select(func.count(distinct(WHOSE))).join_from(_latest, episodes, episodes.c.id == _latest.c.episode_id)
_FIRST = select(func.min(_latest.c.id))
_MORE_TO_COME = select(exists().where(jobs.c.batch_id.in_(select(_latest.c.batch_id)), jobs.c.status == Status.QUEUED))
_UNLEARNED = select(cameras.c.unlearned).where(cameras.c.id == bindparam("camera"))
_WAITING = select(cameras).where(_DUE).order_by(cameras.c.learning_from).with_for_update(skip_locked=True)


class Look(NamedTuple):
    """The right to look at one camera's dust. It is void once the camera's attempt has moved on."""

    camera_id: int
    attempt: int


class Lesson(NamedTuple):
    """Where a camera stood when a look was claimed."""

    unlearned: int
    is_first: bool


def ask_if_due(connection: Connection, camera_id: int) -> None:
    """Call it in the transaction that stores a result, so that the batch is at no moment finished too early."""
    this = cameras.c.id == camera_id
    unlearned = connection.execute(_UNLEARNED, {"camera": camera_id}).scalar_one()
    if (
        connection.execute(_PATIENTS, {"camera": camera_id, "count": min(unlearned, WINDOW)}).scalar_one()
        >= PATIENTS_A_LOOK
    ):
        first = connection.scalar(_FIRST, {"camera": camera_id, "count": WINDOW})
        connection.execute(update(cameras).where(this, cameras.c.learning_from.is_(None)).values(learning_from=first))


def is_learning_from(connection: Connection, batch_id: int) -> bool:
    """Whether a look is due that may have some of the batch's photographs graded again."""
    # The sum keeps the planner on the camera's latest jobs, and off the batch's many.
    own = exists().where(
        jobs.c.camera_id == cameras.c.id, jobs.c.id >= cameras.c.learning_from, jobs.c.batch_id + 0 == batch_id
    )
    return connection.scalar(select(cameras.c.id).where(_DUE, own).limit(1)) is not None


def admit(connection: Connection, lease: timedelta, max_attempts: int) -> list[Look]:
    """The looks to send: those that are due, and those whose message or worker was lost."""
    looks, moment = [], now()
    for camera in connection.execute(_WAITING).all():
        if camera.learning_until and moment < camera.learning_until < moment + 3 * lease:
            continue
        enough = 2 * SAMPLE if camera.learning_attempt else SAMPLE
        unsent = camera.learning_until is None
        if unsent and camera.unlearned < enough and connection.scalar(_MORE_TO_COME, {"camera": camera.id, "count": 1}):
            continue  # in a few seconds there is more to learn from, and one look serves for more photographs
        this, lost = update(cameras).where(cameras.c.id == camera.id), camera.learning_claimed_at is not None
        if camera.learning_faults + lost >= max_attempts:  # it is tried again after the next 30 patients
            connection.execute(this.values(unlearned=0, **_NOT_DUE))
            continue
        attempt = camera.learning_attempt + (lost or unsent)
        sent = {"learning_attempt": attempt, "learning_claimed_at": None, "learning_until": moment + lease}
        connection.execute(this.values(learning_faults=camera.learning_faults + lost, **sent))
        looks.append(Look(camera.id, attempt))
    return looks


def call_off(connection: Connection, *which: ColumnElement[bool]) -> None:
    """Drop the looks that are due, at every camera or at those that match."""
    connection.execute(update(cameras).where(_DUE, *which).values(_NOT_DUE))


def claim(connection: Connection, look: Look, lease: timedelta) -> Lesson | None:
    taking = update(cameras).where(_is(look), cameras.c.learning_claimed_at.is_(None))
    taking = taking.values(learning_claimed_at=now(), learning_until=now() + lease)
    camera = connection.execute(
        taking.returning(*cameras.c["unlearned", "learning_attempt", "learning_faults"])
    ).first()
    return Lesson(camera.unlearned, camera.learning_attempt == camera.learning_faults + 1) if camera else None


def renew(connection: Connection, look: Look, lease: timedelta) -> int | None:
    """Returns the first job that the look may have graded again, or None if the look is no longer ours."""
    renewing = update(cameras).where(_held(look)).values(learning_until=now() + lease)
    return connection.scalar(renewing.returning(cameras.c.learning_from))


def end(connection: Connection, look: Look, lesson: Lesson) -> None:
    """Photographs that came meanwhile count towards the next look."""
    left = cameras.c.unlearned - lesson.unlearned
    if connection.execute(update(cameras).where(_held(look)).values(unlearned=left, **_NOT_DUE)).rowcount:
        ask_if_due(connection, look.camera_id)


def _is(look: Look) -> ColumnElement[bool]:
    return (cameras.c.id == look.camera_id) & (cameras.c.learning_attempt == look.attempt) & _DUE


def _held(look: Look) -> ColumnElement[bool]:
    return _is(look) & cameras.c.learning_claimed_at.is_not(None)
