"""Looks at a camera's thresholds after each reading of its photographs. It runs in a thread of the dispatcher."""

import logging
import time

from sqlalchemy import func, select

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.calibrations import calibrations
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.engine import Database
from retinaq.shared.errors import Outage
from retinaq.shared.thresholds.triage_again import triage_again
from retinaq.shared.triage.episode import load_rules

log = logging.getLogger(__name__)
_PAUSE_SECONDS = 2
_REST = 20  # times the processor time of a look, so that readers at work never cost the workers much
_AGAIN_SECONDS = 3600  # corrections and regrades change the scores too, and bring no reading
_READINGS_AGAIN = 5000


class ThresholdWatch:
    """It keeps nothing that matters, and two can run at once."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._last_review = 0
        self._targets: tuple[float, float] | None = None
        self._again_at = 0.0

    def run(self) -> None:
        while True:
            began = time.thread_time()
            try:
                self.look()
            except Outage as outage:
                log.warning(str(outage))
            except Exception:
                log.exception("The look at cameras' thresholds failed.")
            time.sleep(_PAUSE_SECONDS + _REST * (time.thread_time() - began))

    def look(self) -> None:
        with self._database.read() as connection:
            owed = connection.scalars(select(calibrations.c.id).where(calibrations.c.owes_triage)).all()
            newest, rules = connection.scalar(select(func.max(reviews.c.id))) or 0, load_rules(connection)
            targets = rules.referable_sensitivity, rules.severe_sensitivity
            if targets != self._targets or time.monotonic() >= self._again_at:
                self._targets, self._again_at = targets, time.monotonic() + _AGAIN_SECONDS
                self._last_review = newest - _READINGS_AGAIN
            lately_read = select(reviews.c.episode_id).where(reviews.c.id > self._last_review)
            camera_ids = set(connection.scalars(select(jobs.c.camera_id).where(jobs.c.episode_id.in_(lately_read))))
        for calibration_id in owed:
            triage_again(self._database, calibration_id)
        for camera_id in filter(None, camera_ids):
            self._look_at(camera_id)
        self._last_review = newest

    def _look_at(self, camera_id: int) -> None:
        from retinaq.shared.thresholds.lowering import lower_if_missing  # where nobody reads, NumPy is never loaded

        try:
            lower_if_missing(self._database, camera_id)
        except Outage:
            raise
        except Exception:  # one camera must not leave the others unwatched
            log.exception("The look at camera %d failed.", camera_id)
