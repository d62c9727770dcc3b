"""The order of the steps that make a default model: train the networks asked for, and calibrate."""

import logging
from dataclasses import replace
from itertools import compress

from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.workers.labels import CALIBRATION_FOLD, LabelError, Labelled
from retinaq.workers.model import folder as model_folder
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.process_pool import in_threads, over_each
from retinaq.workers.training import calibrate
from retinaq.workers.training.comparison import before_and_after
from retinaq.workers.training.run import Run
from retinaq.workers.training.thresholds import require_enough

log = logging.getLogger(__name__)
# With fewer calibration photographs than this, only a scale, a shift and the thresholds are fitted.
_ENOUGH_FOR_EVERYTHING = 1000


def _readable(run: Run) -> Run:
    """Open every file now, so that a bad one does not stop the run an hour in."""

    def opens(row: Labelled) -> bool:
        try:
            run.cache.frame(row)
        except UnreadablePhotograph as error:
            if row.fundus:
                raise LabelError(f"{row.path}: {error}") from None
            return False
        return True

    return replace(run, rows=list(compress(run.rows, in_threads(opens, run.rows))))


def train_default(run: Run) -> str | None:
    """Train the parts asked for, if any, and calibrate. The folder can be served only once this has returned.

    Where no network changed, it returns a table of before and after.
    """
    validation = [row for row in run.rows if row.grade is not None and (row.fold == CALIBRATION_FOLD or not run.parts)]
    require_enough(validation, sick_from=3 if run.parts else 2)
    start = ModelFolder(run.start)
    run.copy_start(model_folder.CALIBRATION)
    (run.out / model_folder.CALIBRATION).unlink(missing_ok=True)
    if not start.has_magnifier:
        (run.out / model_folder.MAGNIFIER).unlink(missing_ok=True)  # an earlier run's
    if networks := [part for part in run.parts if part != "calibration"]:
        from retinaq.workers.training import recipe  # recalibrating needs no PyTorch

        log.info("Reading %d photographs", len(run.rows))
        run = _readable(run)
        for network in networks:
            getattr(recipe, network)(run)
    observations = over_each(calibrate.observe, validation, run.out, "Calibrating")
    gained_magnifier = ModelFolder(run.out).has_magnifier and not start.has_magnifier
    afresh = "calibration" in run.parts or not run.fine_tune
    if run.parts and (afresh or gained_magnifier or len(validation) >= _ENOUGH_FOR_EVERYTHING):
        calibration = calibrate.calibrate(observations)
    else:
        calibration = calibrate.recalibrate(start.calibration, observations)
    (run.out / model_folder.CALIBRATION).write_text(calibration.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return None if run.parts else before_and_after(start.calibration, calibration, observations)
