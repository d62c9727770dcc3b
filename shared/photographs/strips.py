"""A picture is handled a strip at a time, so that its full size and depth are never in memory twice, or at all."""

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

type Pixels = NDArray[np.uint8]
type Samples = NDArray[Any]  # rows x width, or x 2, 3 or 4 for grey with alpha, RGB or RGBA; of 8 or 16 bits
type Strips = Callable[[], Iterator[Samples | Image.Image]]  # from the top down, afresh at each call

_STRIP_PIXELS = 1 << 21
_LARGEST_REDUCTION = 8


def strip_rows(width: int, height: int) -> Iterator[tuple[int, int]]:
    """The top and the bottom of each strip. Reduced one by one, they give the same as the whole picture would."""
    rows = _LARGEST_REDUCTION * max(1, _STRIP_PIXELS // width // _LARGEST_REDUCTION)
    return ((top, min(top + rows, height)) for top in range(0, height, rows))


def array_strips(samples: Samples, convert: Callable[[Samples], Samples] = np.asarray) -> Strips:
    height, width = samples.shape[:2]
    return lambda: (convert(samples[top:bottom]) for top, bottom in strip_rows(width, height))


def pillow_strips(picture: Image.Image) -> Strips:
    def strips() -> Iterator[Samples | Image.Image]:
        picture.load()  # which turns a TIFF upright
        for top, bottom in strip_rows(*picture.size):
            strip = picture.crop((0, top, picture.width, bottom))
            yield np.asarray(strip).clip(0, 65535).astype(np.uint16) if strip.mode.startswith("I") else strip

    return strips


def assemble(strips: Strips, stored: Pixels, reduction: int) -> None:
    """Fill `stored` with 8-bit BGR.

    Sensors of 10, 12 and 14 bits store their counts in 16 as they are, so samples are scaled by the bits in use.
    Those are known only at the end, and when they are fewer than 16 the strips are read again.
    """
    brightest, low_byte_is_zero, low_byte_is_high = 0, True, True

    def noting_depth() -> Iterator[Samples | Image.Image]:
        nonlocal brightest, low_byte_is_zero, low_byte_is_high
        for strip in strips():
            if isinstance(strip, np.ndarray) and strip.dtype != np.uint8:
                colour = strip if strip.ndim == 2 else strip[..., : 1 if strip.shape[2] < 3 else 3]
                brightest, low = max(brightest, int(colour.max())), colour.astype(np.uint8)
                low_byte_is_zero = low_byte_is_zero and not low.any()
                low_byte_is_high = low_byte_is_high and np.array_equal(low, colour >> 8)
            yield strip

    _fill(stored, noting_depth(), 16, reduction)
    bits = next(bits for bits in (8, 10, 12, 14, 16) if brightest < 1 << bits)
    widened = low_byte_is_zero or low_byte_is_high  # from 8 bits, so a dark picture really is dark
    if bits < 16 and not widened:
        _fill(stored, strips(), bits, reduction)


def _fill(stored: Pixels, strips: Iterator[Samples | Image.Image], bits: int, reduction: int) -> None:
    top = 0
    for strip in strips:
        if isinstance(strip, np.ndarray):
            eight_bit = strip if strip.dtype == np.uint8 else np.minimum(strip >> (bits - 8), 255).astype(np.uint8)
            strip = Image.fromarray(eight_bit)
        bgr = _reduced_bgr(strip, reduction)
        stored[top : top + len(bgr)] = bgr
        top += len(bgr)
    if top != len(stored):
        raise ValueError("the picture is not the size that its header gives")


def _reduced_bgr(picture: Image.Image, reduction: int) -> Pixels:
    if picture.has_transparency_data:  # what is transparent is outside the field of view, so black
        layered = picture.convert("RGBA")
        picture = Image.new("RGB", picture.size)
        picture.paste(layered, mask=layered)
    elif picture.mode != "RGB":
        picture = picture.convert("RGB")
    if reduction > 1:
        picture = picture.reduce(reduction)
    return np.asarray(cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR), np.uint8)
