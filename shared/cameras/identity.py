"""Telling a site's cameras apart: by their tags, or else by the size of their frame and of the field in it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, insert, or_, select, update

from retinaq.shared.assessment import Frame
from retinaq.shared.database.cameras import cameras

type Camera = Row[*tuple[Any, ...]]

_SAME_DIAMETER = 0.05  # a dim rim moves the outline by less
_CROPPED = 0.95  # a field this wide has been cut out by the exporter, and its size then varies a little
_SAME_CROP = 0.02
_ENROLMENT_LOCK = 0x6361_6D65

_KEPT_ID = func.coalesce(cameras.c.merged_into, cameras.c.id).label("kept_id")
_KEPT = select(_KEPT_ID).where(cameras.c.id == bindparam("camera"))
_AT_SITE = (
    select(*cameras.c["id", "serial", "width", "height", "diameter"], _KEPT_ID)
    .where(cameras.c.site_id == bindparam("site"), cameras.c.model == bindparam("model"))
    .order_by(cameras.c.id)
)
_BY_TAGS = _AT_SITE.where(or_(cameras.c.serial == bindparam("serial"), cameras.c.serial.is_(None)))
_BY_FRAME = _AT_SITE.where(cameras.c.serial == "", cameras.c.width.between(bindparam("least"), bindparam("most")))


class Tags(NamedTuple):
    model: str = ""  # with the make
    serial: str | None = ""  # None where it was not kept


def alike(connection: Connection, site_id: int, tags: Tags, width: int, height: int) -> list[Camera]:
    """The site's cameras that may have taken a photograph, before its field is known."""
    asked = {"site": site_id, "model": tags.model}
    if any(tags):
        query = _AT_SITE if tags.serial is None else _BY_TAGS
        found = connection.execute(query, asked | {"serial": tags.serial}).all()
        return sorted(found, key=lambda camera: camera.serial is None)[:1]
    widths = {"least": round(width * (1 - _SAME_CROP)), "most": round(width * (1 + _SAME_CROP))}
    return [camera for camera in connection.execute(_BY_FRAME, asked | widths) if _has_size(camera, width, height)]


def kept_id(connection: Connection, camera_id: int) -> int:
    """The camera itself, or the one that it was merged into."""
    return int(connection.execute(_KEPT, {"camera": camera_id}).scalar_one())


def used_at(site_filter: Callable[[ColumnElement[Any]], ColumnElement[bool]]) -> ColumnElement[bool]:
    """Holds for these sites' cameras, and for those of other sites into which one of theirs was merged."""
    own = cameras.alias("own")
    return cameras.c.id.in_(select(func.coalesce(own.c.merged_into, own.c.id)).where(site_filter(own.c.site_id)))


def diameter_of(frame: Frame) -> float:
    return frame.side / frame.width


def nearest(candidates: Sequence[Camera], diameter: float | None) -> Camera | None:
    return min(candidates, key=lambda camera: _gap(camera, diameter), default=None)


def recognise(candidates: Sequence[Camera], tags: Tags, diameter: float | None) -> Camera | None:
    """`diameter` is None for an ungradable photograph, whose outline may be a shadow's."""
    camera = nearest(candidates, diameter)
    return camera if camera and (any(tags) or _gap(camera, diameter) <= _SAME_DIAMETER) else None


def enrol(connection: Connection, site_id: int, tags: Tags, size: tuple[int, int], diameter: float | None) -> int:
    """The id of the photograph's camera, which is added if it is new."""

    def known() -> Camera | None:
        return recognise(alike(connection, site_id, tags, *size), tags, diameter)

    camera = known()
    if camera is None:  # another worker may be adding it
        take_turn(connection)
        camera = known()
    seen = {"serial": tags.serial if any(tags) else "", "diameter": diameter}
    if camera is None:
        name = ", ".join(filter(None, tags)) or f"Camera of {size[0]} by {size[1]} pixels"
        new = insert(cameras).values(site_id=site_id, name=name, model=tags.model, width=size[0], height=size[1])
        return int(connection.execute(new.values(seen).returning(cameras.c.id)).scalar_one())
    if news := {name: value for name, value in seen.items() if getattr(camera, name) is None and value is not None}:
        connection.execute(update(cameras).where(cameras.c.id == camera.id).values(news))
    return int(camera.kept_id)


def take_turn(connection: Connection) -> None:
    """Wait until nobody else is adding or merging a camera. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_ENROLMENT_LOCK)))


def _has_size(camera: Camera, width: int, height: int) -> bool:
    if (camera.diameter or 0) >= _CROPPED:
        return bool(abs(camera.height - height) <= _SAME_CROP * height)
    return (camera.width, camera.height) == (width, height)


def _gap(camera: Camera, diameter: float | None) -> float:
    return abs(diameter / camera.diameter - 1) if diameter and camera.diameter else 0
