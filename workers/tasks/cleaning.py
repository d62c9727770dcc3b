"""Finds a job's camera before it is graded, and has that camera's dust divided out of its photograph."""

import io
import logging
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from retinaq.shared.cameras.identity import Camera, Tags, alike, diameter_of, kept_id, nearest
from retinaq.shared.cameras.profiles import Profile, add_profile, current_profile
from retinaq.shared.cameras.shots import Shot
from retinaq.shared.errors import RefusedObject
from retinaq.shared.jobs.leases import Work
from retinaq.shared.photographs import UnreadablePhotograph, read_header
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject
from retinaq.workers.cameras.marks import Pattern, from_bundle
from retinaq.workers.cameras.removal import remove_dust
from retinaq.workers.enhancement.field_of_view import Field

log = logging.getLogger(__name__)
_PROFILES_IN_MEMORY = 16
LOST = (MissingObject, RefusedObject, zipfile.BadZipFile)  # what reading a bundle may come to
_TURNED = 5  # from this EXIF orientation on, width and height change places


@dataclass
class Cleaner:
    """For one photograph. It is called with the field, which tells cameras of one frame size apart."""

    shot: Shot
    cameras: list[Camera] = field(default_factory=list)
    known_id: int | None = None
    profiles: dict[int, tuple[Profile, list[Pattern]]] = field(default_factory=dict)

    def __call__(self, cut: Field) -> Field:
        camera = nearest(self.cameras, diameter_of(cut.frame))
        camera_id = camera.kept_id if camera else self.known_id
        if camera_id not in self.profiles:
            return cut
        profile, patterns = self.profiles[camera_id]
        cleaned, shown = remove_dust(cut, patterns) if patterns else (cut, ())
        used = {"profile_id": profile.id, "marks_key": profile.marks_key, "patterns": shown}
        self.shot = self.shot.model_copy(update=used)
        return cleaned


class Cleaners:
    """Does all the asking of database and store beforehand, so that a stage only computes."""

    def __init__(self, backend: Backend, read: Callable[[str], bytes]) -> None:
        self._backend = backend
        self._marks: Callable[[str], list[Pattern]] = lru_cache(_PROFILES_IN_MEMORY)(lambda key: from_bundle(read(key)))

    def for_job(self, work: Work, original: bytes) -> Cleaner:
        learning = self._backend.settings.learn_cameras
        try:
            header = read_header(io.BytesIO(original))
        except UnreadablePhotograph:  # enhancement will say so
            return Cleaner(Shot(learning=learning))
        cleaner = Cleaner(Shot(tags=Tags(header.camera or "", header.serial), learning=learning))
        if not learning:
            return cleaner
        size = (header.height, header.width) if header.orientation >= _TURNED else (header.width, header.height)
        with self._backend.database.read() as connection:
            if work.camera_id:
                cleaner.known_id = kept_id(connection, work.camera_id)
            else:
                cleaner.cameras = alike(connection, work.site_id, cleaner.shot.tags, *size)
            ids = {cleaner.known_id} if cleaner.known_id else {camera.kept_id for camera in cleaner.cameras}
            profiles = [profile for camera_id in ids if (profile := current_profile(connection, camera_id))]
        cleaner.profiles = {profile.camera_id: self.with_marks(profile) for profile in profiles}
        return cleaner

    def with_marks(self, profile: Profile) -> tuple[Profile, list[Pattern]]:
        """Marks that the store has lost must not stop the grading. The camera goes without until they are learned."""
        try:
            return profile, self._marks(profile.marks_key) if profile.marks_key else []
        except LOST:
            log.error("a camera's marks are missing from the store, or damaged", extra={"camera": profile.camera_id})
        with self._backend.database.write() as connection:
            latest = current_profile(connection, profile.camera_id)
            if latest is None or latest.marks_key == profile.marks_key:  # unless another worker was quicker
                latest = add_profile(connection, profile.camera_id, "marks lost", marks_key=None, dust=None)
        return self.with_marks(latest)
