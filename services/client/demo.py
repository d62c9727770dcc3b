"""A small synthetic camp: scikit-image's photograph of a healthy retina, and copies with lesions drawn on."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

type _Picture = NDArray[np.float32]

# Where things are in the photograph, which is of a left eye, in its own pixels.
_CENTRE, _RADIUS = np.array([705, 705]), 620
_DISC, _FOVEA = np.array([225, 640]), np.array([705, 700])
_BLOOD = np.array([0.62, 0.45, 0.72], np.float32)  # the share of blue, green and red light that a bleed lets back
_LIPID = np.array([95, 205, 255], np.float32)


@dataclass(frozen=True)
class _Eye:
    microaneurysms: int = 0
    haemorrhages: int = 0
    exudate_clusters: int = 0
    blur: float = 0


_PATIENTS = {  # left eye, right eye
    "synthetic-1": (_Eye(), _Eye()),
    "synthetic-2": (_Eye(microaneurysms=14, haemorrhages=5), _Eye()),
    "synthetic-3": (_Eye(microaneurysms=6), _Eye(microaneurysms=20, haemorrhages=8, exudate_clusters=4)),
    "synthetic-4": (_Eye(90, 130, 7), _Eye(70, 90, 3)),
    "synthetic-5": (_Eye(blur=22), _Eye()),
}


def write_demo(folder: Path) -> None:
    """Both eyes of each patient, under names that give patient and eye. Every call writes the same files."""
    from skimage.data import retina

    healthy = retina()[..., ::-1].astype(np.float32)
    for number, (patient, eyes) in enumerate(_PATIENTS.items()):
        for side, eye in zip(("left", "right"), eyes, strict=True):
            drawn = _drawn(healthy, eye, np.random.default_rng([number, len(side)]))
            picture = np.ascontiguousarray((drawn if side == "left" else drawn[:, ::-1]).clip(0, 255), np.uint8)
            cv2.putText(picture, f"SYNTHETIC {number + 1}", (16, 44), cv2.FONT_HERSHEY_SIMPLEX, 1, (150, 150, 150), 2)
            (folder / f"{patient}_{side}.jpg").write_bytes(cv2.imencode(".jpg", picture)[1].data)


def _drawn(healthy: _Picture, eye: _Eye, random: np.random.Generator) -> _Picture:
    picture = healthy.copy()
    bleeds = [random.uniform(2.5, 4.5) for _ in range(eye.microaneurysms)]
    bleeds += [min(5 + random.exponential(6), 28) for _ in range(eye.haemorrhages)]
    for radius in bleeds:
        patch, density = _spot(picture, _somewhere(random), radius, random)
        patch *= _BLOOD ** (density * random.uniform(0.7, 1.2))
    for _ in range(eye.exudate_clusters):
        angle = random.uniform(0, 2 * np.pi)
        middle = _FOVEA + random.uniform(110, 290) * np.array([np.cos(angle), np.sin(angle)])
        for _ in range(22):
            patch, density = _spot(picture, middle + random.normal(0, 24, 2), random.uniform(2, 6.5), random)
            patch += 0.75 * density * (_LIPID - patch)
    if eye.blur:
        inside = (healthy[..., 2:] > 20).astype(np.float32)  # a lens out of focus leaves the camera's rim sharp
        spread = np.maximum(cv2.blur(inside, (3 * int(eye.blur),) * 2), 0.01)[..., None]
        picture = inside * cv2.blur(picture, (3 * int(eye.blur),) * 2) / spread
    return picture


def _somewhere(random: np.random.Generator) -> NDArray[np.float64]:
    while True:
        point = _CENTRE + random.uniform(-_RADIUS, _RADIUS, 2)
        if np.hypot(*(point - _CENTRE)) < _RADIUS - 60 and np.hypot(*(point - _DISC)) > 150:
            return np.asarray(point, np.float64)


def _spot(
    picture: _Picture, centre: NDArray[np.float64], radius: float, random: np.random.Generator
) -> tuple[_Picture, _Picture]:
    """A view of the picture about `centre`, and over it a soft-edged blot of uneven outline, from 0 to 1."""
    reach = int(2 * radius) + 3
    x, y = centre.astype(int)
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    angle = np.arctan2(rows, columns)
    outline = radius * (
        1 + sum(random.uniform(0, 0.4 / k) * np.cos(k * angle + random.uniform(0, 7)) for k in (2, 3, 5))
    )
    density = np.clip(0.5 + (outline - np.hypot(rows, columns)) / (2 + 0.5 * radius), 0, 1)
    return picture[y - reach : y + reach + 1, x - reach : x + reach + 1], density[..., None].astype(np.float32)
