"""Fields cut once from labelled photographs and kept on disk, since a run draws each one many times."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from retinaq.shared.assessment import Frame
from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.field_of_view import Field, cut, read_field
from retinaq.workers.grading.outputs import GRADER_SIDE
from retinaq.workers.labels import SHARP_ENOUGH, Labelled, drawn_mask

_NEAR_LOSSLESS = (cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


@dataclass(frozen=True)
class FieldCache:
    folder: Path

    def field(self, row: Labelled, side: int) -> Field:
        with np.load(self._file(row, side)) as saved:
            frame = Frame.model_validate_json(str(saved["frame"]))
            return Field(np.asarray(cv2.imdecode(saved["pixels"], cv2.IMREAD_COLOR)), saved["outline"], frame)

    def frame(self, row: Labelled) -> Frame:
        with np.load(self._file(row, GRADER_SIDE)) as saved:
            return Frame.model_validate_json(str(saved["frame"]))

    def sharp(self, row: Labelled) -> bool:
        return self.frame(row).side >= SHARP_ENOUGH

    def _file(self, row: Labelled, side: int) -> Path:
        stat = row.path.stat()
        key = hashlib.sha256(f"{row.path.resolve()} {stat.st_size} {stat.st_mtime_ns} {side}".encode()).hexdigest()
        kept = self.folder / f"{key[:32]}.npz"
        if not kept.exists():
            self._keep(read_field(row.path.read_bytes(), side), kept)
        return kept

    def _keep(self, field: Field, kept: Path) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as partial:
            pixels = cv2.imencode(".jpg", field.pixels, _NEAR_LOSSLESS)[1]
            np.savez(partial, pixels=pixels, outline=field.outline, frame=field.frame.model_dump_json())
        Path(partial.name).replace(kept)


def read_mask(row: Labelled, name: str, frame: Frame, side: int) -> Array:
    """A drawn mask in the field's frame, where 255 is a pixel wholly inside."""
    return cut(drawn_mask(row, name, frame), frame, side)
