"""The cameras that the people at a camp should clean."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from retinaq.shared.cameras.latest import dust_now
from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.cameras import cameras

_WORTH_CLEANING = 10  # specks
_IN_USE = 50  # a camera that took none of the batch's last photographs has been put away


class DirtyCamera(NamedTuple):
    name: str
    specks: int
    too_dirty: bool


def dirty_cameras(connection: Connection, batch_id: int) -> list[DirtyCamera]:
    latest = select(jobs.c.camera_id).where(jobs.c.batch_id == batch_id).order_by(jobs.c.id.desc()).limit(_IN_USE)
    in_use = select(*cameras.c["id", "name"]).where(cameras.c.id.in_(latest), cameras.c.profile_id.is_not(None))
    return [
        DirtyCamera(camera.name, dust.specks, dust.too_dirty)
        for camera in connection.execute(in_use.order_by(cameras.c.id)).all()
        if (dust := dust_now(connection, current_profile(connection, camera.id))).too_dirty
        or dust.specks >= _WORTH_CLEANING
    ]
