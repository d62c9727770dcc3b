"""A camera's marks, as they are kept.

A *darkening* is the logarithm of the light that a mark takes: 0.05 is about 5%. Dust is fixed on the sensor, while the
square that is cut about the field moves a little from one photograph to the next. So marks are placed in a `Window`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from retinaq.shared.assessment import Frame
from retinaq.shared.cameras.profiles import MARKS, PATTERN_PICTURE, Ring
from retinaq.shared.runtime.store import bundle, unbundle
from retinaq.workers.arrays import Array
from retinaq.workers.artefact import dump, load, png
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE

_SAME_SHAPE, _SAME_FIELD = 0.025, 0.15
_RING = 2.2  # of a mark's radius
_PICTURE_GAIN = 6  # so that a speck of 3% can be seen


class Window(NamedTuple):
    """A square on the sensor, and the sensor's height. All are in widths of the frame, which resizing leaves alone."""

    left: float
    top: float
    side: float
    height: float

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(*(value / frame.width for value in (frame.left, frame.top, frame.side, frame.height)))

    def fits(self, other: "Window") -> bool:
        """Whether the two can be of one sensor."""
        return abs(self.height / other.height - 1) < _SAME_SHAPE and abs(self.side / other.side - 1) < _SAME_FIELD

    def pixel(self, x: float, y: float) -> tuple[float, float]:
        """Of a point that is given in widths of the frame."""
        return (x - self.left) / self.side * FIELD_SIDE, (y - self.top) / self.side * FIELD_SIDE

    def onto(self, other: "Window", side: int = FIELD_SIDE) -> tuple[float, Array]:
        """The scale and the shift that take this window's pixels to the other's, when each is `side` pixels wide."""
        scale = self.side / other.side
        corner = np.array([self.left - other.left, self.top - other.top]) / other.side * side
        return scale, corner + (scale - 1) / 2


@dataclass(frozen=True)
class Pattern:
    """Marks that come and go together, the deepest first. Lengths are pixels of the window at `FIELD_SIDE`."""

    window: Window
    places: Array  # x, y and radius of each
    depths: Array  # what `depths_of` finds there in a photograph that shows them
    shades: list[Array]  # the darkening of green in a square about each
    colours: Array  # that of blue, green and red, for one part of green

    def rings(self) -> list[Ring]:
        left, top, side, _ = self.window
        placed = (self.places + np.array([0.5, 0.5, 0])) * (1, 1, _RING) * side / FIELD_SIDE + (left, top, 0)
        return [(x, y, radius) for x, y, radius in placed.round(5).tolist()]

    def only(self, chosen: Array) -> "Pattern":
        """With the marks of these indices."""
        shades = [self.shades[index] for index in chosen]
        return Pattern(self.window, self.places[chosen], self.depths[chosen], shades, self.colours[chosen])


@dataclass(frozen=True)
class _Kept:
    patterns: list[Pattern]


def places_in(window: Window, patterns: Iterable[Pattern]) -> Array:
    """The marks of those patterns that can be of this window's sensor, in its pixels."""
    moves = [(pattern.places, *pattern.window.onto(window)) for pattern in patterns if pattern.window.fits(window)]
    return np.vstack([np.zeros((0, 3)), *(places * scale + (*shift, 0) for places, scale, shift in moves)])


def are_near(places: Array, others: Array) -> Array:
    """Whether each place touches one of the others."""
    distances = np.linalg.norm(places[:, None, :2] - others[:, :2], axis=-1)
    return np.asarray((distances < places[:, 2:] + others[:, 2] + 2).any(axis=1))


def to_bundle(patterns: Sequence[Pattern]) -> bytes:
    pictures = {PATTERN_PICTURE.format(index): png(_picture_of(pattern)) for index, pattern in enumerate(patterns)}
    return bundle({MARKS: dump(_Kept(list(patterns))), **pictures})


def from_bundle(data: bytes) -> list[Pattern]:
    return load(_Kept, unbundle(data)[MARKS]).patterns


def _picture_of(pattern: Pattern) -> Array:
    """A white card as the camera would show it, with the marks made darker."""
    margin = max(map(len, pattern.shades))
    darkening = np.zeros((FIELD_SIDE + 2 * margin,) * 2, np.float32)
    for (x, y, _), shade in zip(pattern.places.round().astype(int), pattern.shades, strict=True):
        about(darkening, x + margin, y + margin, len(shade) // 2)[:] += shade
    return np.asarray(255 * np.exp(-_PICTURE_GAIN * darkening[margin:-margin, margin:-margin]), np.uint8)


def about(picture: Array, x: int, y: int, reach: int) -> Array:
    """A view of the square about a pixel, which must be at least `reach` from every edge."""
    return picture[y - reach : y + reach + 1, x - reach : x + reach + 1]
