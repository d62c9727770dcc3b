"""One look at a camera's dust: glance, learn if it has changed, and have unread photographs graded again.

It works from the originals and previews that are stored anyway, and keeps nothing of any one photograph.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

import numpy as np

from retinaq.shared.cameras import schedule
from retinaq.shared.cameras.latest import Photograph, dust_now, latest_photographs
from retinaq.shared.cameras.profiles import Dust, add_profile, current_profile
from retinaq.shared.cameras.regrading import graded_under_other_marks, regrade_unread
from retinaq.shared.cameras.schedule import Lesson, Look
from retinaq.shared.domain import Picture
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import unbundle
from retinaq.workers.arrays import Array
from retinaq.workers.cameras.glance import PREVIEWS, has_changed, preview_plane
from retinaq.workers.cameras.learning import Learned, different_eyes, learn
from retinaq.workers.cameras.marks import Window, to_bundle
from retinaq.workers.cameras.revision import revise
from retinaq.workers.enhancement.field_of_view import Field, read_field
from retinaq.workers.tasks.cleaning import LOST, Cleaners

log = logging.getLogger(__name__)
_EYES = 2
_THOROUGH_EVERY = 32  # looks: a glance misses what is faint, or is in few of the photographs
_LOST = (*LOST, UnreadablePhotograph)  # erased meanwhile, or damaged


class Looker:
    def __init__(self, backend: Backend, cleaners: Cleaners, read: Callable[[str], bytes]) -> None:
        self._backend = backend
        self._cleaners = cleaners
        self._read = read
        self._lease = timedelta(seconds=backend.settings.lease_seconds)

    def look(self, look: Look, lesson: Lesson) -> None:
        """Safe to repeat, wherever it was cut short."""
        database = self._backend.database
        learned = self._learn(look, thorough=lesson.is_first or look.attempt % _THOROUGH_EVERY == 0)
        key = self._backend.store.put_marks(to_bundle(learned.patterns)) if learned else None
        with database.write(durable=bool(learned)) as connection:
            if (first_job := schedule.renew(connection, look, self._lease)) is None:
                return
            if learned:
                rings = [pattern.rings() for pattern in learned.patterns]
                dust = Dust(patterns=rings, current=learned.current, too_dirty=learned.too_dirty)
                add_profile(connection, look.camera_id, "dust", marks_key=key, dust=dust)
                log.info(
                    "learned a camera's dust", extra={"camera": look.camera_id, "specks": dust.specks(dust.current)}
                )
            profile = current_profile(connection, look.camera_id)
            outdated = graded_under_other_marks(
                connection, look.camera_id, first_job, profile.marks_key if profile else None
            )
        database.in_steps(outdated, regrade_unread)
        with database.write(durable=False) as connection:
            schedule.end(connection, look, lesson)

    def _learn(self, look: Look, *, thorough: bool) -> Learned | None:
        """The next profile's patterns, if the present ones will not do."""
        with self._backend.database.read() as connection:
            photographs = latest_photographs(connection, look.camera_id, schedule.WINDOW)
            profile = current_profile(connection, look.camera_id)
            dust = dust_now(connection, profile)
        if not photographs:
            return None
        old = self._cleaners.with_marks(profile)[1] if profile else []
        current, window = dust.patterns if old else [], _usual_window(photographs[: schedule.SAMPLE])
        photographs = [photograph for photograph in photographs if Window.of(photograph.frame).fits(window)]
        foveae = [window.pixel(*photograph.fovea) for photograph in photographs[: schedule.SAMPLE] if photograph.fovea]
        if not thorough:
            planes = list(self._previews(_of_different_patients(photographs)[:PREVIEWS], window))
            if not has_changed(planes, window, [old[index] for index in current], foveae, heed_new=not dust.too_dirty):
                return None
        learned = learn(different_eyes(self._fields(_of_different_patients(photographs)), window), window, foveae)
        return learned and revise(old, current, learned, window)

    def _previews(self, photographs: Sequence[Photograph], window: Window) -> Iterator[Array]:
        for photograph in photographs:
            with suppress(*_LOST):
                if key := photograph.pictures_key:
                    yield preview_plane(unbundle(self._read(key))[Picture.PREVIEW], photograph.frame, window)

    def _fields(self, photographs: Sequence[Photograph]) -> Iterator[Field]:
        for photograph in photographs:
            with suppress(*_LOST):
                yield read_field(self._read(photograph.original_key))


def _usual_window(photographs: Sequence[Photograph]) -> Window:
    """The middle one of the most common shape. A merged camera, or one with two field widths, has several shapes."""
    windows = [Window.of(photograph.frame) for photograph in photographs]
    alike = max(([other for other in windows if other.fits(window)] for window in windows), key=len)
    distances = np.abs(np.array(alike) - np.median(alike, axis=0)).sum(axis=1)
    return alike[int(distances.argmin())]


def _of_different_patients(photographs: Sequence[Photograph]) -> list[Photograph]:
    """No file twice, and no more of a patient than they have eyes."""
    taken, files, chosen = Counter[int](), set(), []
    for photograph in photographs:
        if taken[photograph.whose] < _EYES and photograph.sha256 not in files:
            taken[photograph.whose] += 1
            files.add(photograph.sha256)
            chosen.append(photograph)
    return chosen
