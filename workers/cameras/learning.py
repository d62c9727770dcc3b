"""Learn a camera's marks from photographs of different eyes, with no labels: lesions differ, and dust stays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from retinaq.shared.cameras.latest import is_on_sensor
from retinaq.shared.cameras.schedule import SAMPLE
from retinaq.workers.arrays import Array
from retinaq.workers.cameras.grouping import FEWEST_SHOWING, find_groups
from retinaq.workers.cameras.marks import Pattern, Window, about
from retinaq.workers.cameras.planes import COLOUR_SIDE, STEP, Plane
from retinaq.workers.cameras.spots import RADII, Point, find_spots
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, Field

FEWEST_EYES = 24  # thirty patients, less a few poor photographs
MOST_AREA = 0.03  # of the field, inside the marks' radii
_COUNTS_AS = 5.12  # the radius of any smaller mark, in that sum, so that there are at most 300
_FAINT_AND_WIDE = 0.003  # depth for each pixel of radius, under which a mark is like no lesion
_OPAQUE = 0.45  # too little light is left under a darker mark
_USUAL_COLOUR = np.array([1.1, 1, 0.55])  # a speck takes half as much of the red as of the green
_COLOUR_NOISE = 0.006


@dataclass(frozen=True)
class Learned:
    patterns: list[Pattern]
    current: list[int]  # the indices of those that the latest photographs show
    too_dirty: bool


def different_eyes(fields: Iterable[Field], window: Window) -> list[Plane]:
    """A plane of each, up to `SAMPLE`, without copies and retakes, whatever names they came under."""
    planes: list[Plane] = []
    for field in fields:
        plane = Plane.of(field, window)
        if not any(map(plane.is_same_eye, planes)):
            planes.append(plane)
        if len(planes) == SAMPLE:
            break
    return planes


def learn(planes: Sequence[Plane], window: Window, foveae: Sequence[Point] = ()) -> Learned | None:
    """`planes` are of different eyes, the latest first. None if they are too few to tell.

    `foveae` are where this camera's photographs have theirs, in pixels of the window.
    """
    if len(planes) < FEWEST_EYES:
        return None
    spots = find_spots([plane.green for plane in planes], [(len(planes) + 1) // 2, FEWEST_SHOWING], 600, foveae)
    patterns: list[tuple[Pattern, Array]] = []
    current, too_dirty = [], False
    for showing, members in find_groups(spots.depths):
        depths = np.median(spots.depths.usual[showing][:, members], axis=0)
        order = np.argsort(-depths)
        order = order[(depths > _FAINT_AND_WIDE * spots.places[members, 2])[order]]
        places, depths = spots.places[members][order], depths[order]
        within_cap = _areas(places).cumsum() <= MOST_AREA - _covered(patterns, showing)
        if len(order) < 2:
            continue
        if is_current := is_on_sensor(showing.tolist()):
            too_dirty |= bool(not within_cap.all() or depths[0] > _OPAQUE)
        if within_cap.sum() > 1:
            own = [plane for plane, shows in zip(planes, showing, strict=True) if shows]
            current += [len(patterns)] * is_current
            kept = places[within_cap]
            patterns.append(
                (Pattern(window, kept, depths[within_cap], _shades(own, kept), _colours(own, kept)), showing)
            )
    return Learned([pattern for pattern, _ in patterns], current, too_dirty)


def _areas(places: Array) -> Array:
    return np.asarray((np.maximum(places[:, 2], _COUNTS_AS) / (FIELD_SIDE / 2)) ** 2)


def _covered(patterns: Sequence[tuple[Pattern, Array]], showing: Array) -> float:
    """The area of the marks that most of these photographs have already."""
    return sum(float(_areas(pattern.places).sum()) for pattern, its in patterns if its[showing].mean() > 0.5)


def _shades(planes: Sequence[Plane], places: Array) -> list[Array]:
    """Each mark's picture. Where two overlap, the later has only what the earlier left."""
    margin = _reach(RADII.max())
    laid, shades = np.zeros((FIELD_SIDE + 2 * margin,) * 2, np.float32), []
    for x, y, radius in places.tolist():
        reach = _reach(radius)
        steps = np.arange(-reach, reach + 1)
        rows, columns = ((round(middle) + steps).clip(0, FIELD_SIDE - 1) for middle in (y, x))
        pixels = rows[:, None] * FIELD_SIDE + columns
        seen = _middle_mean(np.stack([plane.green.take(pixels) for plane in planes])) * STEP
        centring = np.array([[1, 0, round(x) - x], [0, 1, round(y) - y]])
        centred = cv2.warpAffine(seen, centring, seen.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        typical: Array = cv2.GaussianBlur(centred, (0, 0), radius / 6)
        distance = np.hypot(steps, steps[:, None]) / reach
        typical -= np.median(typical[(distance > 0.8) & (distance <= 1)])
        earlier = about(laid, round(x) + margin, round(y) + margin, reach)
        shade = (typical.clip(0, _OPAQUE) * (4 * (1 - distance)).clip(0, 1) - earlier).clip(0)
        earlier += shade
        shades.append(shade.astype(np.float32))
    return shades


def _reach(radius: float) -> int:
    return round(2.2 * radius) + 2


def _colours(planes: Sequence[Plane], places: Array) -> Array:
    """How much of each channel a mark takes for one part of green. A faint one is taken to be like most specks."""
    scale = COLOUR_SIDE / FIELD_SIDE
    columns, rows = ((places[:, :2] + 0.5) * scale).astype(int).clip(0, COLOUR_SIDE - 1).T
    found = _middle_mean(np.stack([plane.colours[rows, columns] for plane in planes])) * STEP
    green = found[:, 1:2].clip(0)
    return np.asarray(((found * green + _COLOUR_NOISE**2 * _USUAL_COLOUR) / (green**2 + _COLOUR_NOISE**2)).clip(0, 1.5))


def _middle_mean(values: Array) -> Array:
    """Of the middle half along the first axis: as deaf to vessels as a median, and finer than a step."""
    quarter = len(values) // 4
    return np.asarray(
        np.sort(values, axis=0, kind="stable")[quarter : len(values) - quarter].mean(axis=0, dtype=np.float32)
    )
