"""One run of `retinaq train`: what it was asked, and where it keeps its progress."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from retinaq.workers.labels import Labelled
from retinaq.workers.model.folder import TEACHER, ModelFolder, fingerprint
from retinaq.workers.training.field_cache import FieldCache


@dataclass(frozen=True)
class Run:
    rows: list[Labelled]  # never of the reporting fold
    out: Path
    start: Path  # the model folder that supplies whatever this run does not train
    parts: tuple[str, ...] = ()  # the networks to train, or "calibration" alone; with none, it recalibrates
    fine_tune: bool = False
    steps: int | None = None
    seed: int = 0
    teacher: Path | None = None  # the file of a larger network, for the grader and the detail network to imitate

    @property
    def cache(self) -> FieldCache:
        return FieldCache(self.out / "work" / "fields")

    @property
    def workspace(self) -> Path:
        """Named after all that decides the result, so that only the very same run resumes from a checkpoint."""
        asked: tuple[object, ...] = self.rows, self.steps, self.seed, self.fine_tune and ModelFolder(self.start).version
        asked += (fingerprint(self.teacher),) if self.teacher else ()
        folder = self.out / "work" / hashlib.sha256(repr(asked).encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def copy_start(self, *but: str) -> None:
        ignored = shutil.ignore_patterns("work", TEACHER, *but)
        shutil.copytree(self.start, self.out, ignore=ignored, dirs_exist_ok=True, copy_function=shutil.copyfile)
