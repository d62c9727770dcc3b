"""What has been learned of a camera. A version never changes, so that a result can name the one that it had."""

from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, bindparam, func, insert, select, update

from retinaq.shared.assessment import Assessment
from retinaq.shared.database.cameras import camera_profiles, cameras

Ring = tuple[float, float, float]
"""A mark's x, y and radius, in widths of the frame unless pixels are named."""

# The bundle under a profile's `marks_key` holds its patterns, and for people a picture of each on white.
MARKS, PATTERN_PICTURE = "marks.safetensors", "pattern-{}.png"

_CURRENT = (
    select(camera_profiles)
    .join(cameras, cameras.c.profile_id == camera_profiles.c.id)
    .where(cameras.c.id == bindparam("camera"))
)


class Dust(BaseModel):
    """Where a camera's marks are. A pattern is a set of them that come and go together."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    patterns: list[list[Ring]] = Field(default_factory=list)
    current: list[int] = Field(default_factory=list)  # the patterns that were on the sensor when it was learned
    too_dirty: bool = False  # there is more than may be divided out

    def specks(self, patterns: Iterable[int]) -> int:
        return sum(len(self.patterns[index]) for index in patterns)


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)

    id: int
    camera_id: int
    version: int
    marks_key: str | None
    dust: Dust | None
    thresholds: dict[str, Any] | None

    @property
    def name(self) -> str:
        return f"camera {self.camera_id} v{self.version}"


class Changes(TypedDict, total=False):
    marks_key: str | None
    dust: Dust | None
    thresholds: dict[str, Any] | None


def current_profile(connection: Connection, camera_id: int) -> Profile | None:
    row = connection.execute(_CURRENT, {"camera": camera_id}).first()
    return Profile.model_validate(row) if row else None


def find_profile(connection: Connection, profile_id: int) -> Profile:
    return Profile.model_validate(
        connection.execute(select(camera_profiles).where(camera_profiles.c.id == profile_id)).one()
    )


def rings_of(connection: Connection, profile_id: int | None, assessment: Assessment | None) -> list[Ring]:
    """The marks that were divided out of a photograph, in its own pixels."""
    if not (profile_id and assessment and assessment.frame and assessment.dust_patterns):
        return []
    dust, width = find_profile(connection, profile_id).dust or Dust(), assessment.frame.width
    rings = (ring for index in assessment.dust_patterns for ring in dust.patterns[index])
    return [(round(x * width, 1), round(y * width, 1), round(radius * width, 1)) for x, y, radius in rings]


def add_profile(connection: Connection, camera_id: int, cause: str, **changes: Unpack[Changes]) -> Profile:
    """Make the next version hold, with these changes and the rest as it was. It has nothing graded again."""
    this = cameras.c.id == camera_id
    connection.execute(select(cameras.c.id).where(this).with_for_update(key_share=True)).one()
    before = current_profile(connection, camera_id)
    parts: dict[str, Any] = {name: getattr(before, name, None) for name in Changes.__annotations__} | dict(changes)
    parts["dust"] = parts["dust"] and parts["dust"].model_dump(mode="json")
    latest = select(func.max(camera_profiles.c.version)).where(camera_profiles.c.camera_id == camera_id)
    row = {"camera_id": camera_id, "version": (connection.scalar(latest) or 0) + 1, "cause": cause, **parts}
    profile = Profile.model_validate(connection.execute(insert(camera_profiles).returning(camera_profiles), row).one())
    connection.execute(update(cameras).where(this).values(profile_id=profile.id))
    return profile
