"""Cameras for the photographs of a release that knew none. Their results tell each frame, so none is read again."""

from collections import defaultdict

from pydantic import BaseModel
from sqlalchemy import Connection, select, update

from retinaq.shared.assessment import Frame
from retinaq.shared.cameras.identity import Tags, diameter_of, enrol
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.results import results
from retinaq.shared.domain import Status

_AT_ONCE = 2000
_EARLIER = (
    select(*jobs.c["id", "camera"], batches.c.site_id, *results.c["status", "assessment"])
    .select_from(jobs.join(batches).join(results, results.c.id == jobs.c.result_id))
    .where(results.c.status != Status.REJECTED)
    .order_by(jobs.c.id)
    .limit(_AT_ONCE)
)


class _Framed(BaseModel):
    frame: Frame | None = None


def file_earlier_photographs(connection: Connection) -> None:
    """Nothing is learned or graded again until a camera takes its next photograph, which they then count towards."""
    last = 0
    while rows := connection.execute(_EARLIER.where(jobs.c.id > last)).all():
        last, alike = rows[-1].id, defaultdict(list)
        for row in rows:
            if frame := _Framed.model_validate_json(row.assessment).frame:
                diameter = round(diameter_of(frame), 2) if row.status is Status.GRADED else None
                tags = Tags(row.camera, None) if row.camera else Tags()
                alike[row.site_id, tags, (frame.width, frame.height), diameter].append(row.id)
        for signs, job_ids in alike.items():
            camera_id = enrol(connection, *signs)
            connection.execute(update(jobs).where(jobs.c.id.in_(job_ids)).values(camera_id=camera_id))
            more = cameras.c.photographs + len(job_ids)
            connection.execute(
                update(cameras).where(cameras.c.id == camera_id).values(photographs=more, unlearned=more)
            )
