"""Find the lit part of a photograph, and cut the square around it.

No circle is fitted, because fields come clipped, squashed and half in shadow. The longer side of the lit part's
bounding box is the field's diameter in all of those cases.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from retinaq.shared.assessment import Frame
from retinaq.shared.photographs import decode
from retinaq.workers.arrays import Array, resized

FIELD_SIDE = 1024
_SEARCH_SIDE = 320
_RIM = 0.012  # of the diameter: the aperture's edge is blurred and often fringed


@dataclass(frozen=True)
class Field:
    """The field of view as a square colour picture."""

    pixels: Array
    outline: Array  # convex polygon around the lit part, in unit coordinates
    frame: Frame

    def mask(self, side: int) -> Array:
        return outline_mask(self.outline, side)


def outline_mask(outline: Array, side: int) -> Array:
    """255 inside a convex outline, less its rim."""
    centre = (outline.min(axis=0) + outline.max(axis=0)) / 2
    corners = np.rint(((outline - centre) * (1 - 2 * _RIM) + centre) * side * 16 - 8).astype(np.int32)
    return cv2.fillConvexPoly(np.zeros((side, side), np.uint8), corners, (255,), shift=4)


def depth_inside(outline: Array, point: Sequence[float]) -> float:
    """How far a point is from an outline's edge. It is negative outside."""
    return cv2.pointPolygonTest(outline.astype(np.float32), (float(point[0]), float(point[1])), measureDist=True)


def find_outline(pixels: Array) -> Array:
    """The convex outline of the lit part, in pixels. The whole picture when nothing stands out from the border."""
    height, width = pixels.shape[:2]
    scale = _SEARCH_SIDE / max(height, width)
    size = max(round(width * scale), 8), max(round(height * scale), 8)
    small = cv2.resize(cv2.resize(pixels, (2 * size[0], 2 * size[1])), size, interpolation=cv2.INTER_AREA)
    lit = cv2.morphologyEx(_lit(small), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))  # drops burned-in text
    parts, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(part) for part in parts]
    if max(areas, default=0) < 0.02 * lit.size:
        return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    # A shadow can cut the field in two, so every large part counts.
    hull = cv2.convexHull(np.vstack([p for p, area in zip(parts, areas, strict=True) if area > 0.15 * max(areas)]))
    return ((hull[:, 0] + 0.5) * (width / size[0], height / size[1])).astype(np.float32)


def _lit(small: Array) -> Array:
    """Pixels that are neither black nor the colour of the border, which may be grey or white."""
    corners = np.concatenate([small[rows, columns] for rows in _ENDS for columns in _ENDS]).reshape(-1, 3)
    border = np.median(corners, axis=0)
    if np.ptp(border) > 12:  # coloured corners are retina: the picture was cropped inside the field
        border = np.zeros(3)
    brightness = _largest_channel(small)
    contrast = _largest_channel(cv2.absdiff(small, (*border.tolist(), 0.0)))  # type: ignore[call-overload]
    threshold = np.clip(0.08 * np.percentile(contrast[::4, ::4], 90), 2, 14)
    return np.asarray((contrast > threshold) & (brightness > threshold), np.uint8)


_ENDS = slice(0, 6), slice(-6, None)


def _largest_channel(picture: Array) -> Array:
    blue, green, red = cv2.split(picture)
    return cv2.max(cv2.max(blue, green), red)


def cut(picture: Array, frame: Frame, side: int, reduction: int = 1) -> Array:
    """The frame's square of a picture or mask, black where it overhangs. `picture` is the original ÷ `reduction`."""
    left, top, span = (round(value / reduction) for value in (frame.left, frame.top, frame.side))
    height, width = picture.shape[:2]
    inside = picture[max(top, 0) : top + span, max(left, 0) : left + span]
    margins = max(-top, 0), max(top + span - height, 0), max(-left, 0), max(left + span - width, 0)
    return resized(cv2.copyMakeBorder(inside, *margins, cv2.BORDER_CONSTANT), side)


def find_field(pixels: Array, side: int = FIELD_SIDE, reduction: int = 1, size: tuple[int, int] | None = None) -> Field:
    """The field of a picture that is an original of `size` (width, height) divided by `reduction`."""
    outline = find_outline(pixels)
    low, high = outline.min(axis=0), outline.max(axis=0)
    span = max(round(float((high - low).max())), 1)
    corner = np.rint((low + high - span) / 2)
    width, height = size or (pixels.shape[1], pixels.shape[0])
    left, top = (corner * reduction).tolist()
    frame = Frame(width=width, height=height, left=left, top=top, side=span * reduction)
    return Field(cut(pixels, frame, side, reduction), (outline - corner) / span, frame)


def read_field(original: bytes, side: int = FIELD_SIDE) -> Field:
    """Decode a file once, at no more than the scale that `side` needs, and cut out its field."""
    photograph = decode(original, side)
    return find_field(photograph.pixels, side, photograph.reduction, (photograph.width, photograph.height))
