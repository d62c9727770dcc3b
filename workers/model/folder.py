"""A model folder: its networks, the head that reads the grader's embedding, and the calibration."""

import hashlib
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.paths import is_there
from retinaq.workers.arrays import Array
from retinaq.workers.grading.calibration import Calibration
from retinaq.workers.model.magnifier import ServedMagnifier
from retinaq.workers.model.network import ServedNetwork

SHIPPED = Path(__file__).with_name("weights")
SURVEY, DETAIL, GRADER, HEAD, CALIBRATION = "survey.onnx", "detail.onnx", "grader.onnx", "head.npy", "calibration.json"
_IN_EVERY_FORMAT = SURVEY, DETAIL, GRADER, HEAD, CALIBRATION
MAGNIFIER = "magnifier.onnx"  # a folder of format 1 has none
TRAINABLE_GRADER = "grader.safetensors"  # read only by fine-tuning
TEACHER = "teacher.safetensors"  # likewise, and only where one was trained
_COARSEST_STRIDE = 32  # of the detail network


def fingerprint(*files: Path) -> str:
    """A model's version: it changes whenever one of its files does."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _rows_of_field(enhanced: Array) -> slice:
    """Many cameras clip the field above and below, and the blank bands there are not worth a network's time."""
    bands = enhanced.reshape(-1, _COARSEST_STRIDE * enhanced[0].size)
    (shown,) = np.nonzero(bands.min(axis=1) < bands.max(axis=1))
    first, last = shown[[0, -1]].tolist() if shown.size else (0, 0)
    return slice(first * _COARSEST_STRIDE, (last + 1) * _COARSEST_STRIDE)


class ModelFolder:
    """Each part loads when first used, so a worker that serves one stage holds only that stage's networks."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or SHIPPED

    def check(self) -> None:
        missing = [name for name in _IN_EVERY_FORMAT if not (self.path / name).is_file()]
        if missing := missing or [name for name in self.files if not (self.path / name).is_file()]:
            raise OperatorError(f"{self.path} is not a model folder: it has no {', '.join(missing)}")

    @property
    def files(self) -> tuple[str, ...]:
        """Those that decide a result."""
        return (*_IN_EVERY_FORMAT, MAGNIFIER) if self.has_magnifier else _IN_EVERY_FORMAT

    @property
    def has_magnifier(self) -> bool:
        """The calibration says, but a folder that is still being trained has none."""
        return self.calibration.format > 1 if is_there(self.path / CALIBRATION) else is_there(self.path / MAGNIFIER)

    @cached_property
    def survey(self) -> ServedNetwork:
        return ServedNetwork(self.path / SURVEY)

    @cached_property
    def detail(self) -> ServedNetwork:
        return ServedNetwork(self.path / DETAIL)

    def find_layers(self, enhanced: Array) -> Array:
        """The detail network's 8-bit probability of each layer. It takes a fourth channel, and ignores it."""
        rows = _rows_of_field(enhanced) if self.detail.takes_any_height else slice(0, len(enhanced))
        (maps,) = self.detail(cv2.cvtColor(enhanced[rows], cv2.COLOR_BGR2BGRA))
        return np.pad(maps, ((0, 0), (rows.start, len(enhanced) - rows.stop), (0, 0)))

    @cached_property
    def magnifier(self) -> ServedMagnifier | None:
        return ServedMagnifier(self.path / MAGNIFIER) if self.has_magnifier else None

    @cached_property
    def grader(self) -> ServedNetwork:
        return ServedNetwork(self.path / GRADER)

    @cached_property
    def head(self) -> Array:
        """A row for each output: weights over the embedding, then the bias."""
        return np.asarray(np.load(self.path / HEAD))

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.model_validate_json((self.path / CALIBRATION).read_bytes())

    @cached_property
    def version(self) -> str:
        return fingerprint(*(self.path / name for name in self.files))
