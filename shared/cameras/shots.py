"""What becomes of a photograph's camera when its result is stored."""

from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, select, update

from retinaq.shared.assessment import Assessment
from retinaq.shared.cameras import schedule
from retinaq.shared.cameras.identity import Tags, diameter_of, enrol, kept_id
from retinaq.shared.cameras.profiles import Profile, current_profile, find_profile
from retinaq.shared.database.batches import batches
from retinaq.shared.database.cameras import cameras
from retinaq.shared.domain import Status

_SITE = select(batches.c.site_id).where(batches.c.id == bindparam("batch"))
_COUNT = (
    update(cameras)
    .where(cameras.c.id == bindparam("camera"), cameras.c.merged_into.is_(None))
    .values(photographs=cameras.c.photographs + bindparam("new"), unlearned=cameras.c.unlearned + bindparam("lessons"))
    .returning(*cameras.c["id", "profile_id", "unlearned", "learning_from"])
)


class Shot(BaseModel, frozen=True):
    """What a worker saw of a photograph's camera, and did about it."""

    tags: Tags = Tags()
    learning: bool = True  # the worker's `learn_cameras`
    profile_id: int | None = None
    marks_key: str | None = None  # of that profile
    patterns: tuple[int, ...] = ()  # those of its patterns that were divided out


@dataclass(frozen=True)
class Filed:
    camera_id: int | None = None
    profile: Profile | None = None  # under which the photograph was graded
    outdated: bool = False  # its camera's marks changed while it was being graded
    may_be_due: bool = False  # enough photographs have come to be worth counting their patients

    def named_in(self, assessment: Assessment, shot: Shot) -> Assessment:
        if self.profile is None:
            return assessment
        return assessment.model_copy(update={"camera_profile": self.profile.name, "dust_patterns": shot.patterns})


def file_under_camera(
    connection: Connection, batch_id: int, camera_id: int | None, assessment: Assessment, shot: Shot
) -> Filed:
    """Find the camera of a job that has none, and count it. The camera stays locked, so its profile cannot change."""
    frame, is_new = assessment.frame, camera_id is None
    if frame is None or assessment.status is Status.REJECTED:
        return Filed(camera_id)
    if camera_id is None:
        site_id = connection.execute(_SITE, {"batch": batch_id}).scalar_one()
        diameter = diameter_of(frame) if assessment.status is Status.GRADED else None
        camera_id = enrol(connection, site_id, shot.tags, (frame.width, frame.height), diameter)
    counts = {"new": int(is_new), "lessons": int(is_new and shot.learning)}
    while (camera := connection.execute(_COUNT, {"camera": camera_id, **counts}).first()) is None:
        camera_id = kept_id(connection, camera_id)
    if not shot.learning:
        return Filed(camera.id)
    profile = current_profile(connection, camera.id) if camera.profile_id else None
    outdated = (profile.marks_key if profile else None) != shot.marks_key
    if outdated:
        profile = find_profile(connection, shot.profile_id) if shot.profile_id else None
    may_be_due = is_new and camera.learning_from is None and camera.unlearned >= schedule.PATIENTS_A_LOOK
    return Filed(camera.id, profile, outdated, may_be_due)
