"""A model folder: three networks, the head that reads the grader's embedding, and the calibration."""

import hashlib
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from retinaq.shared.errors import OperatorError
from retinaq.workers.arrays import Array
from retinaq.workers.grading.calibration import Calibration
from retinaq.workers.model.network import ServedNetwork

SHIPPED = Path(__file__).with_name("weights")
SURVEY, DETAIL, GRADER, HEAD, CALIBRATION = "survey.onnx", "detail.onnx", "grader.onnx", "head.npy", "calibration.json"
FILES = SURVEY, DETAIL, GRADER, HEAD, CALIBRATION
TRAINABLE_GRADER = "grader.safetensors"  # read only by fine-tuning


def fingerprint(*files: Path) -> str:
    """A model's version: it changes whenever one of its files does."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


class ModelFolder:
    """Each part loads when first used, so a worker that serves one stage holds only that stage's networks."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or SHIPPED

    def check(self) -> None:
        if missing := [name for name in FILES if not (self.path / name).is_file()]:
            raise OperatorError(f"{self.path} is not a model folder: it has no {', '.join(missing)}")

    @cached_property
    def survey(self) -> ServedNetwork:
        return ServedNetwork(self.path / SURVEY)

    @cached_property
    def detail(self) -> ServedNetwork:
        return ServedNetwork(self.path / DETAIL)

    def find_layers(self, enhanced: Array) -> Array:
        """The detail network's 8-bit probability of each layer. It takes a fourth channel, and ignores it."""
        return self.detail(cv2.cvtColor(enhanced, cv2.COLOR_BGR2BGRA))[0]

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
        return fingerprint(*(self.path / name for name in FILES))
