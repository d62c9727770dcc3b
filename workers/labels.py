"""Read tables of labelled photographs, for training and for evaluation."""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from retinaq.shared.assessment import Frame
from retinaq.shared.domain import Laterality, Layer, OtherDisease
from retinaq.shared.refusal import Refusal
from retinaq.shared.register.details import parse_eye
from retinaq.shared.register.file_names import NamePattern
from retinaq.shared.tables.reading import read_table
from retinaq.workers.arrays import Array

REPORTING_FOLD = 0
CALIBRATION_FOLD = 1
SHARP_ENOUGH = 450  # pixels across the field; below it the small lesions behind a grade cannot be seen
BRIGHT_LESIONS = "bright"  # a mask column for hard and soft exudates drawn as one
LASER_SCARS = "laser"  # a mask column for what is no lesion, and looks like one
_MASKS = (*Layer, BRIGHT_LESIONS, LASER_SCARS)


class LabelError(Refusal):
    """Labels that cannot be used. The message names the place and the cause."""


@dataclass(frozen=True)
class Labelled:
    """One photograph and what is known about it. None is unknown."""

    source: str
    path: Path
    group: str
    fold: int
    grade: int | None = None
    dme: int | None = None
    eye: Laterality | None = None
    gradable: bool | None = None
    findings: tuple[str, ...] = ()
    disc: tuple[float, float] | None = None
    fovea: tuple[float, float] | None = None
    masks: Mapping[str, Path | None] = field(default_factory=dict)  # None: drawn, and there was nothing to draw
    subset: str = ""
    borderline: bool = False  # neither good nor poor
    eyeq: int | None = None  # EyeQ's scale: 0 is good, 1 usable and 2 rejected
    fundus: bool = True

    @property
    def set_name(self) -> str:
        return self.subset or self.source

    def names(self, disease: OtherDisease) -> bool:
        word = "laser" if disease is OtherDisease.LASER_SCARS else disease.value
        return any(word in finding for finding in self.findings)

    @property
    def good(self) -> bool:
        """Said to be gradable, or else graded or drawn on with no doubt recorded."""
        if self.gradable is None:
            return not self.borderline and (self.grade is not None or bool(self.masks))
        return self.gradable and self.eyeq != 1


def drawn_mask(row: Labelled, name: str, frame: Frame) -> Array:
    """255 where it is drawn, in the original's pixels."""
    path = row.masks[name]
    if path is None:
        return np.zeros((frame.height, frame.width), np.uint8)
    drawn = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    if drawn is None or drawn.shape[:2] != (frame.height, frame.width):
        raise LabelError(f"{path} is not a picture of the same size as {row.path.name}.")
    return np.asarray(cv2.bitwise_not(cv2.inRange(drawn, np.zeros(3), np.zeros(3))))


def _whole(most: int, text: str) -> int:
    if not re.fullmatch(r"\d+([.,]0+)?", text) or (value := int(re.split("[.,]", text)[0])) > most:
        raise ValueError(f"write a whole number from 0 to {most}")
    return value


def _pixels(text: str) -> float:
    if not re.fullmatch(r"-?\d+(\.\d+|,\d{1,2})?([eE][+-]?\d)?", text):
        raise ValueError("write a number of pixels, such as 1429.5")
    return float(text.replace(",", "."))


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "yes", "y", "1", "false", "no", "n", "0"):
        raise ValueError("write true or false")
    return text.lower() in ("true", "yes", "y", "1")


_LABELS: dict[str, Callable[[str], Any]] = {
    "grade": partial(_whole, 4),
    "dme": partial(_whole, 2),
    "gradable": _truth,
    "clarity": partial(_whole, 10),
    "eyeq": partial(_whole, 2),
    "findings": lambda text: tuple(word.strip().lower() for word in text.split(";") if word.strip()),
    **dict.fromkeys(("disc_x", "disc_y", "fovea_x", "fovea_y"), _pixels),
    **dict.fromkeys(_MASKS, str),
}
_READERS: dict[str, Callable[[str], Any]] = {
    **_LABELS,
    **dict.fromkeys(("file", "group", "patient", "source"), str),
    "eye": parse_eye,
    "fold": partial(_whole, 4),
    "split": str.lower,
}
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "-")


def _find_columns(headings: Sequence[str]) -> dict[str, int] | None:
    names = [re.sub(r"[\s-]+", "_", heading.lower()) for heading in headings]
    if "file" not in names:
        return None
    if twice := [name for name in _READERS if names.count(name) > 1]:
        raise LabelError(f"The table of labels has two columns named `{twice[0]}`.")
    return {name: index for index, name in enumerate(names) if name in _READERS}


def read_sets(places: Iterable[Path], fundus: bool = True) -> list[Labelled]:
    """The rows of each table, or of `labels.csv` in each folder. File paths are relative to their table."""
    return [row for place in places for row in _read(place / "labels.csv" if place.is_dir() else place, fundus)]


def _read(table: Path, fundus: bool) -> list[Labelled]:
    if not table.is_file():
        raise LabelError(f"There is no table of labels at {table}.")
    sheets = read_table(table.read_bytes(), [_find_columns], f"table {table}").sheets
    if not any(sheet.lines for sheet in sheets):
        raise LabelError(f"{table} has no rows under a header with the column `file`.")
    rows: dict[Path, Labelled] = {}
    faults = []
    for sheet in sheets:
        if fundus and not sheet.columns.keys() & _LABELS.keys():
            raise LabelError(f"{table} has no column of labels, such as `grade`.")
        for line in sheet.lines:
            cells = {
                name: line.cells[index] if index < len(line.cells) else "" for name, index in sheet.columns.items()
            }
            try:
                if any(line.cells[len(sheet.headings) :]):
                    raise ValueError("it has more cells than the header")
                row = _parse(cells, table, fundus)
                if rows.setdefault(row.path, row) != row:
                    raise ValueError(f"{cells['file']} is on an earlier row too, with other labels")
            except ValueError as error:
                faults.append(f"{table}, {line.place}: {error}.")
    if faults:
        raise LabelError.listing(faults)
    return list(rows.values())


def _parse(cells: dict[str, str], table: Path, fundus: bool) -> Labelled:
    values: dict[str, Any] = {}
    for name, text in cells.items():
        if text.lower() not in _UNKNOWN:
            try:
                values[name] = _READERS[name](text)
            except ValueError as error:
                raise ValueError(f'the {name} "{text}" cannot be read: {error}') from None

    def existing(name: str) -> Path:
        path = table.parent / cells[name].replace("\\", "/")
        if not path.is_file():
            raise ValueError(f'there is no file "{cells[name]}" beside the table')
        return path

    def point(name: str) -> tuple[float, float] | None:
        x, y = values.get(f"{name}_x"), values.get(f"{name}_y")
        return None if x is None or y is None else (x, y)

    group = values.get("group") or values.get("patient") or NamePattern().read(cells["file"]).patient or cells["file"]
    fold = values.get("fold", 1 + zlib.crc32(group.encode()) % 4)
    if Layer.VESSELS in cells and "split" in values:  # the vessel sets are reported on their makers' test parts
        fold = REPORTING_FOLD if values["split"] == "test" else max(fold, CALIBRATION_FOLD + 1)
    clarity = values.get("clarity")  # DeepDRiD's scale: 1 is the worst, and 10 the best
    borderline = clarity is not None and 1 < clarity < 6
    return Labelled(
        source=table.resolve().parent.name + ("" if table.stem == "labels" else f"-{table.stem}"),
        path=existing("file"),
        group=group,
        fold=fold,
        grade=values.get("grade"),
        dme=values.get("dme"),
        eye=values.get("eye"),
        gradable=values.get("gradable", None if clarity is None or borderline else clarity > 1),
        findings=values.get("findings", ()),
        disc=point("disc"),
        fovea=point("fovea"),
        masks={name: existing(name) if name in values else None for name in _MASKS if name in cells},
        subset=values.get("source", ""),
        borderline=borderline,
        eyeq=values.get("eyeq"),
        fundus=fundus,
    )
