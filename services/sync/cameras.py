"""A camera's profile on its way from the centre to a laptop."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from sqlalchemy import Connection, Row, select, update

from retinaq.services.http.fields import Body
from retinaq.services.http.roles import Caller
from retinaq.shared.cameras.identity import Tags, alike, recognise
from retinaq.shared.cameras.profiles import Dust, Profile, add_profile, current_profile
from retinaq.shared.database.batches import batches
from retinaq.shared.database.cameras import camera_profiles, cameras
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject, Store
from retinaq.shared.thresholds.exchange import OwnChange, latest_model, own_change

_FROM_THE_CENTRE = "push"
_TEXT = r"^[^\x00]*$"


class LaptopCamera(Body):
    batch: str = Field(max_length=64, pattern=_TEXT, description="The key of a batch of its site")
    model: str = Field(max_length=300, pattern=_TEXT)
    serial: str | None = Field(max_length=300, pattern=_TEXT)
    width: int = Field(ge=1, le=1 << 20)
    height: int = Field(ge=1, le=1 << 20)
    diameter: float | None = Field(gt=0, le=1 << 20)
    known_marks: str | None = Field(max_length=80, description="The key of those that an earlier push brought back")
    thresholds: OwnChange | None = Field(None, description="The centre takes them where they are lower than its own")


class Marks(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    bundle: bytes
    dust: Dust
    learned_at: AwareDatetime


class CentreProfile(BaseModel):
    """Empty where the centre does not know the camera, or has learned nothing of it."""

    marks: Marks | None = Field(None, description="Null too if the laptop has had them")
    thresholds: dict[str, Any] | None = None
    graded_by: str | None = Field(None, description="The model that graded its latest photograph")


def cameras_of(connection: Connection, batch_ids: Sequence[int]) -> dict[int, LaptopCamera]:
    """On a laptop: the cameras of these batches' sites, by their ids. The last of a site's batches stands for it.

    They are known by their site, and not by their photographs, which `retinaq forget` may have removed.
    """
    held = {batch.id: batch for batch in connection.execute(select(*batches.c["id", "site_id", "key"]))}
    keys = {held[batch_id].site_id: held[batch_id].key for batch_id in batch_ids}
    rows = [row for row in connection.execute(select(cameras)) if row.site_id in keys and not row.merged_into]
    told = ("model", "serial", "width", "height", "diameter")
    return {
        row.id: LaptopCamera(
            batch=keys[row.site_id],
            known_marks=row.centre_profile,
            thresholds=own_change(connection, row.id),
            **{name: getattr(row, name) for name in told},
        )
        for row in rows
    }


def site_of(connection: Connection, caller: Caller, asked: LaptopCamera) -> int | None:
    own = batches.c.key == asked.batch, caller.site_filter(batches.c.site_id)
    return connection.scalar(select(batches.c.site_id).where(*own))


def profile_for(connection: Connection, store: Store, caller: Caller, asked: LaptopCamera) -> CentreProfile:
    """At the centre."""
    site_id, tags = site_of(connection, caller, asked), Tags(asked.model, asked.serial)
    known = alike(connection, site_id, tags, asked.width, asked.height) if site_id else []
    if (camera := recognise(known, tags, asked.diameter)) is None:
        return CentreProfile()
    answer = CentreProfile(graded_by=latest_model(connection, camera.kept_id))
    if (profile := current_profile(connection, camera.kept_id)) is None:
        return answer
    answer.thresholds = profile.thresholds
    if profile.marks_key and profile.dust and profile.marks_key != asked.known_marks:
        with suppress(MissingObject):
            bundle = store.get(profile.marks_key)
            answer.marks = Marks(
                bundle=bundle, dust=profile.dust, learned_at=_first_version(connection, profile).created_at
            )
    return answer


def adopt_profile(backend: Backend, camera_id: int, theirs: CentreProfile) -> bool:
    """On a laptop. Returns whether the camera has a new version. Marks that it has learned since the centre's stay."""
    if theirs.marks is None:
        return False
    key = backend.store.put_marks(theirs.marks.bundle)
    with backend.database.write() as connection:
        connection.execute(update(cameras).where(cameras.c.id == camera_id).values(centre_profile=key))
        own = current_profile(connection, camera_id)
        if own and own.marks_key and (own.marks_key == key or _is_own_and_later(connection, own, theirs.marks)):
            return False
        add_profile(connection, camera_id, _FROM_THE_CENTRE, marks_key=key, dust=theirs.marks.dust)
    return True


def _first_version(connection: Connection, profile: Profile) -> Row[Any]:
    """The version that brought the profile's marks."""
    same = select(camera_profiles).where(
        camera_profiles.c.camera_id == profile.camera_id, camera_profiles.c.marks_key == profile.marks_key
    )
    return connection.execute(same.order_by(camera_profiles.c.version).limit(1)).one()


def _is_own_and_later(connection: Connection, own: Profile, theirs: Marks) -> bool:
    first = _first_version(connection, own)
    return bool(first.cause != _FROM_THE_CENTRE and first.created_at > theirs.learned_at)
