"""From a file's bytes to upright pixels at the scale that the workers need."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image

from retinaq.shared.photographs.header import Format, Header, damage_as_unreadable, read_header
from retinaq.shared.photographs.jpeg import decode_jpeg
from retinaq.shared.photographs.limits import MAX_DECODING_BYTES
from retinaq.shared.photographs.memory import is_streamed
from retinaq.shared.photographs.strips import Pixels, Strips, array_strips, assemble, pillow_strips

# EXIF orientation: whether to swap the axes, and then the step of the rows and of the columns.
_UPRIGHT = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_FLIP_CODES = {(1, -1): 1, (-1, 1): 0, (-1, -1): -1}


@dataclass(frozen=True)
class Decoded:
    """`pixels` is H x W x 3 BGR. Its sides are the upright original's divided by `reduction`, rounded up."""

    pixels: Pixels
    reduction: int
    width: int
    height: int


def decode(data: bytes, min_side: int) -> Decoded:
    """Decode once, reduced by the largest of 1, 2, 4 and 8 that keeps the shorter side at least `min_side`.

    It is reduced further only if it would not otherwise fit in memory beside its decoder.
    Raises `UnreadablePhotograph` for a file that is not a whole picture within the limits.
    """
    header = read_header(io.BytesIO(data))
    shorter = min(header.width, header.height)
    reduction = next((factor for factor in (8, 4, 2) if shorter >= factor * min_side), 1)
    while reduction < 8 and header.memory + 3 * header.width * header.height / reduction**2 > MAX_DECODING_BYTES:
        reduction *= 2
    width, height = (header.height, header.width) if _UPRIGHT[header.orientation][0] else (header.width, header.height)
    with damage_as_unreadable(header.format, header.memory):
        if header.format is Format.DICOM:
            from retinaq.shared.photographs.dicom_pixels import dicom_pixels  # pydicom is slow to import

            pixels = dicom_pixels(data, reduction)
        elif header.format is Format.JPEG:
            pixels = _turned(decode_jpeg(data, header.width, header.height, reduction), header.orientation)
        else:
            strips, orientation = _strips(data, header)
            pixels = np.empty((-(-height // reduction), -(-width // reduction), 3), np.uint8)
            swap, rows, columns = _UPRIGHT[orientation]
            assemble(strips, pixels[::rows, ::columns].swapaxes(0, int(swap)), reduction)
    return Decoded(pixels, reduction, width, height)


def _turned(pixels: Pixels, orientation: int) -> Pixels:
    swap, rows, columns = _UPRIGHT[orientation]
    if swap:
        pixels = np.asarray(cv2.transpose(pixels), np.uint8)
    if (flip := _FLIP_CODES.get((rows, columns))) is not None:
        pixels = np.asarray(cv2.flip(pixels, flip), np.uint8)
    return pixels


def _opened(data: bytes, kind: Format) -> Image.Image:
    """Pillow measures a bare BytesIO by asking for its buffer, which copies the file. Only libtiff needs one bare."""
    stream = io.BytesIO(data)
    return Image.open(stream if kind is Format.TIFF else io.BufferedReader(stream), formats=[kind.upper()])


def _strips(data: bytes, header: Header) -> tuple[Strips, int]:
    """And the orientation that they come in."""
    if header.format is Format.WEBP:
        from imagecodecs import webp_decode  # Pillow would hold the picture four times

        return array_strips(webp_decode(data)), header.orientation
    picture = _opened(data, header.format)
    if header.format is Format.PNG:
        picture.verify()  # the checksums, which loading ignores
        picture = _opened(data, header.format)
    if not is_streamed(picture, data):
        return pillow_strips(picture), header.orientation
    from retinaq.shared.photographs.streaming import streamed_strips

    tagged = picture.getexif().get(ExifTags.Base.Orientation) if header.format is Format.TIFF else None
    orientation = tagged if tagged in _UPRIGHT else header.orientation
    return streamed_strips(data, alpha=picture.has_transparency_data), orientation
