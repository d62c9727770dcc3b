"""What learning keeps of a photograph, in memory alone: its fine detail, in a window on the sensor."""

from dataclasses import dataclass

import cv2
import numpy as np

from retinaq.shared.assessment import Frame
from retinaq.workers.arrays import Array, resized
from retinaq.workers.cameras.depths import BLACK
from retinaq.workers.cameras.marks import Window
from retinaq.workers.enhancement.field_of_view import Field

STEP = 1 / 250  # the darkening of one step in a plane
COLOUR_SIDE = 256
_COARSE = 128
_SURROUNDINGS = 2  # coarse pixels: the Gaussian's sigma, which is twice the radius of the largest mark
_VESSELS = 0.03  # darkening beyond this is a lesion or the disc's edge, and must not outweigh the vessels
_LINES = [
    np.ones((1, 7), np.uint8),
    np.ones((7, 1), np.uint8),
    np.eye(5, dtype=np.uint8),
    np.eye(5, dtype=np.uint8)[::-1].copy(),
]
_MIDDLE = slice(44, 84)
_SAME_EYE = 0.55
_UNLIT = 0.2  # of the field's mean brightness
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + BLACK)


@dataclass(frozen=True)
class Plane:
    """Darkening against the surroundings, in 8-bit steps, and 0 outside the field."""

    green: Array
    colours: Array  # blue, green and red, at `COLOUR_SIDE`
    vessels: tuple[Array, Array]  # spectra of the whole and of its middle, by which an eye is known again

    @classmethod
    def of(cls, field: Field, window: Window) -> "Plane":
        lit, small = lit_part(field), resized(field.pixels, COLOUR_SIDE)
        green = detail(cv2.extractChannel(field.pixels, 1), lit, field.frame, window)
        colours = cv2.merge([detail(channel, lit, field.frame, window) for channel in cv2.split(small)])
        coarse = _vessels(green)
        return cls(green, colours, (_spectrum(coarse), _spectrum(coarse[_MIDDLE, _MIDDLE])))

    def likeness(self, other: "Plane") -> float:
        """The best correlation of two eyes' vessels, at any shift. The middle stays alike when a copy is turned."""
        pairs = zip(self.vessels, other.vessels, strict=True)
        return max(_correlation(own, its) for own, its in pairs)

    def is_same_eye(self, other: "Plane") -> bool:
        return self.likeness(other) > _SAME_EYE


def lit_part(field: Field) -> Array:
    """A small mask of the field. Its convex outline would take in the dark corners beside the aperture's notch."""
    small, convex = resized(field.pixels, COLOUR_SIDE), field.mask(COLOUR_SIDE)
    brightness = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    bright = (brightness > _UNLIT * cv2.mean(brightness, convex)[0]).astype(np.uint8)
    parts, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.drawContours(np.zeros_like(convex), parts, -1, (255,), cv2.FILLED)
    return np.asarray(cv2.erode(filled, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))) & convex)


def detail(channel: Array, lit: Array, frame: Frame, window: Window) -> Array:
    """One channel of a frame's square, at any size, as a plane."""
    side, light = len(channel), cv2.LUT(channel, _LOGARITHM)
    inside = cv2.resize(lit, (side, side), interpolation=cv2.INTER_NEAREST)
    weight = (resized(lit, _COARSE) == 255).astype(np.float32)
    around = _blur(resized(light, _COARSE) * weight) / (_blur(weight) + 1e-6)
    darkening = cv2.subtract(cv2.resize(around, (side, side)), light, np.zeros_like(light), inside)
    scale, shift = Window.of(frame).onto(window, side)
    if scale != 1 or shift.any():
        darkening = cv2.warpAffine(
            darkening, np.column_stack([scale * np.eye(2), shift]), (side, side), flags=cv2.INTER_CUBIC
        )
    return np.asarray(cv2.addWeighted(darkening, 1 / STEP, darkening, 0, 0, dtype=cv2.CV_8S))


def _blur(picture: Array) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), _SURROUNDINGS, borderType=cv2.BORDER_CONSTANT)


def _vessels(green: Array) -> Array:
    """A coarse copy of the dark lines alone. With its spots left in, a filthy sensor would make all eyes look alike."""
    small = resized(green.astype(np.float32), COLOUR_SIDE)
    lines = np.max([cv2.morphologyEx(small, cv2.MORPH_OPEN, line) for line in _LINES], axis=0)
    coarse = resized(lines, _COARSE).clip(-_VESSELS / STEP, _VESSELS / STEP)
    return np.asarray(coarse - cv2.GaussianBlur(coarse, (0, 0), 1.5))


def _spectrum(coarse: Array) -> Array:
    return cv2.dft(coarse / np.float32(np.linalg.norm(coarse) + 1e-6))


def _correlation(spectrum: Array, other: Array) -> float:
    """At the best shift. Learning asks this of every two photographs, and OpenCV is far quicker than NumPy."""
    product = cv2.mulSpectrums(spectrum, other, 0, conjB=True)
    return float(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT).max()) / product.size
