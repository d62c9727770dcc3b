"""A camera's latest photographs: what its dust is learned from, and what tells which dust is there now."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import Connection, select

from retinaq.shared.assessment import Frame
from retinaq.shared.cameras.profiles import Profile
from retinaq.shared.cameras.schedule import WHOSE
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.cameras import camera_profiles
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.domain import Status

_NOW = 20  # photographs, of which a quarter must show a pattern for it to be on the sensor
_FEWEST = 5


class _Seen(BaseModel):
    frame: Frame
    fovea_x: float | None = None
    fovea_y: float | None = None
    dust_patterns: tuple[int, ...] = ()

    @property
    def fovea(self) -> tuple[float, float] | None:
        if self.fovea_x is None or self.fovea_y is None:
            return None
        return self.fovea_x / self.frame.width, self.fovea_y / self.frame.width


class Photograph(NamedTuple):
    whose: int
    sha256: str
    original_key: str
    pictures_key: str | None
    frame: Frame
    fovea: tuple[float, float] | None  # in widths of the frame
    marks_key: str | None  # under which it was graded
    patterns: tuple[int, ...]  # those that it showed


class DustNow(NamedTuple):
    patterns: Sequence[int] = ()
    specks: int = 0
    too_dirty: bool = False


def latest_photographs(connection: Connection, camera_id: int, count: int) -> list[Photograph]:
    """Those of the last `count` that show a fundus and belong to a case, the latest first."""
    last = select(jobs).where(jobs.c.camera_id == camera_id).order_by(jobs.c.id.desc()).limit(count).subquery()
    rows = connection.execute(
        select(WHOSE, *last.c["sha256", "original_key"], results.c.pictures_key)
        .add_columns(results.c.assessment, camera_profiles.c.marks_key)
        .join_from(last, episodes, episodes.c.id == last.c.episode_id)
        .join(results, results.c.id == last.c.result_id)
        .outerjoin(camera_profiles, camera_profiles.c.id == results.c.profile_id)
        .where(results.c.status != Status.REJECTED)
        .order_by(last.c.id.desc())
    )
    return [
        Photograph(whose, sha256, original_key, pictures_key, seen.frame, seen.fovea, marks_key, seen.dust_patterns)
        for whose, sha256, original_key, pictures_key, assessment, marks_key in rows
        if (seen := _Seen.model_validate_json(assessment))
    ]


def is_on_sensor(showing: Sequence[bool]) -> bool:
    """From whether each photograph shows a pattern, the latest first."""
    return 4 * sum(showing[:_NOW]) >= len(showing[:_NOW]) > 0


def dust_now(connection: Connection, profile: Profile | None) -> DustNow:
    """Which of the profile's patterns are on the sensor. After a cleaning they go, with no new version."""
    if profile is None or (dust := profile.dust) is None:
        return DustNow()
    latest = latest_photographs(connection, profile.camera_id, _NOW)
    judged = [photograph.patterns for photograph in latest if photograph.marks_key == profile.marks_key]
    shown = [index for index in range(len(dust.patterns)) if is_on_sensor([index in one for one in judged])]
    shown = shown if len(judged) >= _FEWEST else dust.current
    return DustNow(shown, dust.specks(shown), dust.too_dirty and not set(shown).isdisjoint(dust.current))
