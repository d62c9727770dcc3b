"""Lay a dusty sensor's specks on a photograph, since they pass for microaneurysms and dot haemorrhages.

A speck is a small picture of how much it darkens each channel, as a logarithm, at the scale of a 1024-pixel field.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from retinaq.shared.photographs import decode
from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, Field, cut
from retinaq.workers.labels import Labelled
from retinaq.workers.process_pool import in_threads
from retinaq.workers.training.augmentation import log_uniform
from retinaq.workers.training.field_cache import FieldCache

_PHOTOGRAPHS_OF_A_CAMERA = 80
_BLUR = 0.008 * FIELD_SIDE
_FAINTEST = 0.015
_REACH = 14  # pixels from a real speck's centre to the edge of its picture


def drawn_speck(random: Generator) -> Array:
    """Soft, 0.3-1% of the field across, and reddish: it takes 2-13% of the green, and half as much of the red."""
    blue_green_red = random.uniform(0.02, 0.13) * random.uniform((0.95, 1, 0.4), (1.3, 1, 0.7))
    return _round_speck(random, random.uniform(0.003, 0.01), blue_green_red)


def drawn_grit(random: Generator) -> Array:
    """A grain on the sensor itself: smaller and darker than a speck, and grey."""
    blue_green_red = log_uniform(random, 0.06, 0.45) * random.uniform((0.8, 1, 0.8), (1.2, 1, 1.1))
    return _round_speck(random, random.uniform(0.003, 0.007), blue_green_red)


def _round_speck(random: Generator, width: float, blue_green_red: Array) -> Array:
    radius = width * FIELD_SIDE / 2
    steps = np.arange(-int(2 * radius) - 1, int(2 * radius) + 2) / radius
    stretch = log_uniform(random, 0.85, 1.18)
    profile = 0.5 ** (np.hypot(steps * stretch, steps[:, None] / stretch) ** random.uniform(2, 3.5))
    return np.asarray(profile[..., None] * blue_green_red, np.float32)


def lay_specks(random: Generator, pixels: Array, specks: Sequence[Array]) -> Array:
    """A square field with these specks at random places inside its circle."""
    dusty = pixels.copy()
    for speck in specks:
        angle, distance = random.uniform(0, 2 * np.pi), np.sqrt(random.random()) * (1 - len(speck) / FIELD_SIDE) / 2
        lay_speck(dusty, speck, 0.5 + distance * np.array([np.cos(angle), np.sin(angle)]))
    return dusty


def lay_speck(pixels: Array, speck: Array, centre: Array) -> None:
    """Darken a square field, about a point in unit coordinates."""
    side = len(pixels)
    size = max(round(len(speck) * side / FIELD_SIDE), 1)
    left, top = np.clip(centre * side - size / 2, 0, side - size).astype(int)
    under = pixels[top : top + size, left : left + size]
    under[:] = np.rint(under * np.exp(-cv2.resize(speck, (size, size), interpolation=cv2.INTER_AREA)))


def camera_specks(rows: Sequence[Labelled], field: Field) -> list[Array]:
    """The specks of the camera that took these photographs, all of one size. `field` is any one's field.

    In the median of many photographs' fine detail the eyes cancel, and what the camera adds stays.
    """

    def fine_detail(row: Labelled) -> Array:
        photograph = decode(row.path.read_bytes(), FIELD_SIDE)
        light = np.log(cut(photograph.pixels, field.frame, FIELD_SIDE, photograph.reduction) + np.float32(4))
        return np.clip(np.rint(500 * (cv2.GaussianBlur(light, (0, 0), _BLUR) - light)), -127, 127).astype(np.int8)

    by_line = np.stack(list(in_threads(fine_detail, rows)), axis=1)
    darkening = np.array(list(in_threads(partial(np.median, axis=0), by_line)), np.float32) / 500
    green = cv2.GaussianBlur(darkening[..., 1], (0, 0), 1.5)
    clear_of_rim = cv2.erode(field.mask(FIELD_SIDE), np.ones((4 * _REACH, 4 * _REACH), np.uint8), borderValue=(0,))
    darkest = green == cv2.dilate(green, np.ones((2 * _REACH, 2 * _REACH), np.uint8))
    steps = np.linspace(-1, 1, 2 * _REACH + 1, dtype=np.float32)
    fade = np.clip(3 * (1 - np.hypot(steps, steps[:, None])), 0, 1)[..., None]
    return [
        darkening[y - _REACH : y + _REACH + 1, x - _REACH : x + _REACH + 1].clip(0) * fade
        for y, x in np.argwhere(darkest & (green > _FAINTEST) & (clear_of_rim > 0))
    ]


class Dust:
    """Drawn specks, and the real ones of every camera that took enough large photographs of different people."""

    def __init__(self, rows: Sequence[Labelled], cache: FieldCache) -> None:
        cameras: dict[tuple[str, int, int], dict[str, Labelled]] = defaultdict(dict)
        for row in rows:
            if row.fundus and (frame := cache.frame(row)).side >= 1.5 * FIELD_SIDE:
                cameras[row.source, frame.width, frame.height][row.group] = row
        taken = [list(by_patient.values())[:_PHOTOGRAPHS_OF_A_CAMERA] for by_patient in cameras.values()]
        self.real = [
            speck
            for photographs in taken
            if len(photographs) == _PHOTOGRAPHS_OF_A_CAMERA
            for speck in camera_specks(photographs, cache.field(photographs[0], FIELD_SIDE))
        ]

    def speck(self, random: Generator) -> Array:
        """One of any kind, and rather a dark one, since a faint one is never suspected."""
        kind = random.random()
        if self.real and kind < 0.15:
            return self.real[random.integers(len(self.real))] * random.uniform(1, 2.5)
        if kind > 0.88:
            return drawn_grit(random)
        return max(drawn_speck(random), drawn_speck(random), key=np.max) * random.uniform(1, 1.25)

    def __call__(self, random: Generator, pixels: Array, most: int = 80) -> Array:
        """A square field as a camera with some specks, or with as many as `most`, would show it."""
        count = int(log_uniform(random, most / 12, most))
        if self.real and random.random() < 0.25:
            specks = [self.real[index] * random.uniform(1, 2) for index in random.integers(len(self.real), size=count)]
        else:
            specks = [drawn_speck(random) for _ in range(count)]
        return lay_specks(random, pixels, specks + [drawn_grit(random) for _ in range(random.integers(count // 3 + 1))])
