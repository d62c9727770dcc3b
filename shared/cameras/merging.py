"""Photographs that change cameras or leave one: by a merge, with a batch that moves, or by an erasure."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, case, or_, select, update

from retinaq.shared.cameras import schedule
from retinaq.shared.cameras.identity import Tags, enrol, kept_id
from retinaq.shared.cameras.profiles import add_profile, current_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.engine import Database
from retinaq.shared.thresholds.changes import merge_thresholds, note_moved_photographs


def merge(connection: Connection, kept: int, gone: int) -> None:
    """New photographs of `gone` now go to `kept`. Call `hand_over_photographs` next, for those that it has."""
    both = select(cameras).where(cameras.c.id.in_([kept, gone])).order_by(cameras.c.id).with_for_update(key_share=True)
    leaving = next(camera for camera in connection.execute(both).all() if camera.id == gone)
    schedule.call_off(connection, cameras.c.id == gone)
    aliases = or_(cameras.c.id == gone, cameras.c.merged_into == gone)
    connection.execute(update(cameras).where(aliases).values(merged_into=kept, photographs=0))
    recount(connection, {kept: leaving.photographs})
    _inherit_marks(connection, kept, gone)
    merge_thresholds(connection, kept, gone)


def hand_over_photographs(database: Database, kept: int, *, learning: bool) -> None:
    """From every camera that was merged into `kept`. Together they may be enough to learn from."""
    with database.read() as connection:
        merged = connection.scalars(select(cameras.c.id).where(cameras.c.merged_into == kept)).all()
        job_ids = connection.scalars(select(jobs.c.id).where(jobs.c.camera_id.in_(merged))).all()

    def hand_over(connection: Connection, some: Sequence[int]) -> None:
        connection.execute(update(jobs).where(jobs.c.id.in_(some)).values(camera_id=kept))

    database.in_steps(job_ids, hand_over)
    if job_ids and learning:
        with database.write() as connection:
            _learn_afresh(connection, kept)


def follow_batch(database: Database, batch_id: int, site_id: int) -> None:
    """A batch has moved to this site. Its photographs go to the same cameras there, as if they had been sent there."""
    astray = (
        select(jobs.c.id, jobs.c.camera_id)
        .join(cameras, cameras.c.id == jobs.c.camera_id)
        .where(jobs.c.batch_id == batch_id, cameras.c.site_id != site_id)
    )

    def move(connection: Connection, some: Sequence[int]) -> None:
        rows = connection.execute(astray.where(jobs.c.id.in_(some))).all()
        for camera in connection.execute(
            select(cameras).where(cameras.c.id.in_({row.camera_id for row in rows}))
        ).all():
            tags, size = Tags(camera.model, camera.serial), (camera.width, camera.height)
            there = enrol(connection, site_id, tags, size, camera.diameter)
            own = [row.id for row in rows if row.camera_id == camera.id]
            if there != camera.id:
                connection.execute(update(jobs).where(jobs.c.id.in_(own)).values(camera_id=there))
                recount(connection, {camera.id: -len(own), there: len(own)})
                _inherit_marks(connection, there, camera.id)
                note_moved_photographs(connection, there)

    with database.read() as connection:
        job_ids = connection.scalars(astray.order_by(jobs.c.id)).all()
    database.in_steps(job_ids, move)


def recount(connection: Connection, changes: dict[int, int]) -> None:
    """Add to the cameras' counts of photographs."""
    for camera_id, change in sorted(changes.items()):
        this = cameras.c.id == kept_id(connection, camera_id)
        connection.execute(update(cameras).where(this).values(photographs=cameras.c.photographs + change))


def uncount(connection: Connection, camera_ids: Iterable[int | None]) -> None:
    """One photograph of each has been erased."""
    recount(connection, {camera_id: -count for camera_id, count in Counter(filter(None, camera_ids)).items()})


def _inherit_marks(connection: Connection, heir: int, giver: int) -> None:
    """If it has none of its own. A photograph that does not show them is left alone anyway."""
    own, given = current_profile(connection, heir), current_profile(connection, giver)
    if given and given.marks_key and not (own and own.marks_key):
        add_profile(connection, heir, "inherited", marks_key=given.marks_key, dust=given.dust)


def _learn_afresh(connection: Connection, camera_id: int) -> None:
    latest = case((cameras.c.photographs < schedule.WINDOW, cameras.c.photographs), else_=schedule.WINDOW)
    idle = (cameras.c.id == camera_id) & cameras.c.learning_from.is_(None)
    if connection.execute(update(cameras).where(idle).values(unlearned=latest)).rowcount:
        schedule.ask_if_due(connection, camera_id)
