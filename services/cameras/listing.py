"""The cameras that a caller may see."""

from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, Select, case, select

from retinaq.services.http.fields import Query, RowId
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import SITE_NAME
from retinaq.shared.cameras.identity import used_at
from retinaq.shared.cameras.latest import dust_now
from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.register import sites
from retinaq.shared.refusal import NotFound


class Camera(BaseModel):
    id: int
    name: str
    site: str
    photographs: int
    specks: int = Field(description="How many marks its latest photographs show")
    too_dirty: bool = Field(description="Whether it has more dust than may be divided out")
    dust_picture: str | None
    profile: str | None = Field(description="The version that holds, as a result names it")
    model: str | None = Field(description="With the make. Null for a camera that is known by its frame.")
    serial: str | None
    width: int
    height: int


class Cameras(BaseModel):
    items: list[Camera]
    next: int | None


class CameraQuery(Query):
    cursor: RowId | None = None
    limit: int = Field(100, ge=1, le=1000)


def cameras_of(caller: Caller) -> Select[*tuple[Any, ...]]:
    """One that travels between sites is seen from each, and does not name a site that the caller may not see."""
    site = case((caller.site_filter(cameras.c.site_id), SITE_NAME), else_="Shared with another site")
    return select(cameras, site.label("site")).join(sites).where(used_at(caller.site_filter))


def find_camera(connection: Connection, caller: Caller, camera_id: int) -> Row[Any]:
    """The id of a camera that has been merged leads to the one that was kept."""
    kept = connection.scalar(select(cameras.c.merged_into).where(cameras.c.id == camera_id)) or camera_id
    camera = connection.execute(cameras_of(caller).where(cameras.c.id == kept)).first()
    if camera is None:
        raise NotFound("There is no such camera.")
    return camera


def list_cameras(connection: Connection, caller: Caller, query: CameraQuery) -> Cameras:
    """The newest first. One that has lost all its photographs, to a merge, a move or an erasure, is left out."""
    chosen = cameras_of(caller).where(cameras.c.photographs > 0)
    if query.cursor:
        chosen = chosen.where(cameras.c.id < query.cursor)
    rows = connection.execute(chosen.order_by(cameras.c.id.desc()).limit(query.limit + 1)).all()
    items = [shown_camera(connection, row) for row in rows[: query.limit]]
    return Cameras(items=items, next=items[-1].id if len(rows) > query.limit else None)


def shown_camera(connection: Connection, camera: Row[Any]) -> Camera:
    profile = current_profile(connection, camera.id) if camera.profile_id else None
    dust = dust_now(connection, profile)
    return Camera(
        **camera._asdict() | {"model": camera.model or None, "serial": camera.serial or None},
        specks=dust.specks,
        too_dirty=dust.too_dirty,
        dust_picture=f"/api/v1/cameras/{camera.id}/dust.png" if dust.specks else None,
        profile=profile.name if profile else None,
    )
