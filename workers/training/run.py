"""One run of `retinaq train`: what it was asked, where it keeps its progress, and the order of its steps."""

import hashlib
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from retinaq.shared.domain import Method
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.workers import model_folder
from retinaq.workers.labels import CALIBRATION_FOLD, LabelError, Labelled
from retinaq.workers.model_folder import ModelFolder
from retinaq.workers.running import over_each
from retinaq.workers.training import calibrate
from retinaq.workers.training.field_cache import FieldCache

log = logging.getLogger(__name__)
_ENOUGH_FOR_EVERYTHING = (
    1000  # calibration photographs; with fewer, only a scale, a shift and the thresholds are fitted
)


@dataclass(frozen=True)
class Run:
    rows: list[Labelled]  # never of the reporting fold
    out: Path
    start: Path  # the model folder that supplies whatever this run does not train
    parts: tuple[str, ...] = ()  # the networks to train
    fine_tune: bool = False
    steps: int | None = None
    seed: int = 0

    @property
    def cache(self) -> FieldCache:
        return FieldCache(self.out / "work" / "fields")

    @property
    def workspace(self) -> Path:
        """Named after all that decides the result, so that only the very same run resumes from a checkpoint."""
        asked = self.rows, self.steps, self.seed, self.fine_tune and ModelFolder(self.start).version
        folder = self.out / "work" / hashlib.sha256(repr(asked).encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _readable(run: Run) -> Run:
    """Open every file now, so that a bad one does not stop the run an hour in."""
    rows = []
    for row in run.rows:
        try:
            run.cache.frame(row)
            rows.append(row)
        except UnreadablePhotograph as error:
            if row.fundus:
                raise LabelError(f"{row.path}: {error}") from None
    return replace(run, rows=rows)


def train_default(run: Run) -> None:
    """Train the parts asked for, if any, and calibrate. The folder can be served only once this has returned."""
    validation = [row for row in run.rows if row.grade is not None and (row.fold == CALIBRATION_FOLD or not run.parts)]
    calibrate.require_enough(validation)
    shutil.copytree(
        run.start,
        run.out,
        ignore=shutil.ignore_patterns("work", model_folder.CALIBRATION),
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    (run.out / model_folder.CALIBRATION).unlink(missing_ok=True)
    if run.parts:
        from retinaq.workers.training import recipe  # recalibrating needs no PyTorch

        log.info("Reading %d photographs", len(run.rows))
        run = _readable(run)
        for part in run.parts:
            getattr(recipe, part)(run)
    observations = over_each(calibrate.observe, validation, run.out, "Calibrating")
    if run.parts and (len(validation) >= _ENOUGH_FOR_EVERYTHING or not run.fine_tune):
        calibration = calibrate.calibrate(observations)
    else:
        calibration = calibrate.recalibrate(ModelFolder(run.start).calibration, observations)
    (run.out / model_folder.CALIBRATION).write_text(calibration.model_dump_json(indent=1) + "\n", encoding="utf-8")


def train_research(run: Run, method: Method) -> None:
    from retinaq.workers.training.research import train_method

    if run.out.resolve() != run.start.resolve():
        shutil.copytree(
            run.start, run.out, ignore=shutil.ignore_patterns("work"), dirs_exist_ok=True, copy_function=shutil.copyfile
        )
    train_method(method, [row for row in run.rows if row.fundus], ModelFolder(run.start), run.out, run.seed)
