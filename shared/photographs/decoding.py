"""From a file's bytes to upright pixels at the scale that the workers need."""

import io
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image

from retinaq.shared.photographs.header import Format, Header, damage_as_unreadable, read_header
from retinaq.shared.photographs.jpeg import decode_jpeg

Pixels = NDArray[np.uint8]

_PNG_BIT_DEPTH_OFFSET = 24
# EXIF orientation: whether to swap the axes, then OpenCV's flip code.
_UPRIGHT = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}


@dataclass(frozen=True)
class Decoded:
    """`pixels` is H x W x 3 BGR. Its sides are the upright original's divided by `reduction`, rounded up."""

    pixels: Pixels
    reduction: int
    width: int
    height: int


def decode(data: bytes, min_side: int) -> Decoded:
    """Decode once, reduced by the largest of 1, 2, 4 and 8 that keeps the shorter side at least `min_side`.

    Raises `UnreadablePhotograph` for a file that is not a whole picture within the limits.
    """
    header = read_header(io.BytesIO(data))
    shorter = min(header.width, header.height)
    reduction = next((factor for factor in (8, 4, 2) if shorter >= factor * min_side), 1)
    with damage_as_unreadable(header.format):
        pixels = _stored_pixels(data, header, reduction)
    swap, flip = _UPRIGHT.get(header.orientation, (False, None))
    if swap:
        pixels = np.asarray(cv2.transpose(pixels), np.uint8)
    if flip is not None:
        pixels = np.asarray(cv2.flip(pixels, flip), np.uint8)
    width, height = (header.height, header.width) if swap else (header.width, header.height)
    return Decoded(pixels, reduction, width, height)


def _stored_pixels(data: bytes, header: Header, reduction: int) -> Pixels:
    if header.format is Format.JPEG:
        return decode_jpeg(data, header.width, header.height, reduction)
    if header.format is Format.DICOM:
        return _dicom_pixels(data, header, reduction)
    picture = Image.open(io.BytesIO(data), formats=[header.format.upper()])
    if header.format is Format.PNG:
        picture.verify()  # the checksums, which loading ignores
        picture = Image.open(io.BytesIO(data), formats=["PNG"])
    return _reduced_bgr(_with_every_bit(picture, data), reduction)


def _dicom_pixels(data: bytes, header: Header, reduction: int) -> Pixels:
    from retinaq.shared.photographs import dicom  # pydicom takes a fifth of a second to import

    dataset = dicom.read(io.BytesIO(data), pixels=True)
    jpeg = dicom.embedded_jpeg(dataset)
    if jpeg is None:
        return _reduced_bgr(Image.fromarray(_eight_bit(dicom.rgb_samples(dataset))), reduction)
    inner = read_header(io.BytesIO(jpeg))
    if (inner.width, inner.height) != (header.width, header.height):
        raise ValueError("the picture is not the size that the data set gives")
    return decode_jpeg(jpeg, header.width, header.height, reduction)


def _with_every_bit(picture: Image.Image, data: bytes) -> Image.Image:
    """Pillow keeps the high byte of 16-bit colour, which is nearly black if the sensor filled only the low bits."""
    if picture.mode.startswith("I"):
        return Image.fromarray(_eight_bit(np.asarray(picture).clip(0, 65535).astype(np.uint16)))
    tags = picture.getexif() if picture.format == "TIFF" else Image.Exif()
    deep_png = picture.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] == 16
    if not deep_png and np.max(tags.get(ExifTags.Base.BitsPerSample, 8)) != 16:
        return picture
    planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2
    misread = planar and picture.info["compression"] == "raw"  # Pillow takes such planes for 8-bit ones
    if not misread and np.asarray(picture)[..., :3].max() >= 64:
        return picture
    if planar:
        return Image.fromarray(_eight_bit(np.dstack(tuple(tifffile.imread(io.BytesIO(data), key=0)[:3]))))
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ValueError("unreadable 16-bit samples")
    return Image.fromarray(_eight_bit(samples[..., 2::-1]))


def _eight_bit(samples: NDArray[Any]) -> Pixels:
    """Scale by the bits in use: sensors of 10, 12 and 14 bits store their counts in 16 as they are."""
    if samples.dtype == np.uint8:
        return samples
    low = samples.astype(np.uint8)
    high = (samples >> 8).astype(np.uint8)
    if not low.any() or np.array_equal(low, high):  # widened from 8 bits, so a dark picture really is dark
        return high
    bits = next(bits for bits in (8, 10, 12, 14, 16) if int(samples.max()) < 1 << bits)
    return (samples >> (bits - 8)).astype(np.uint8)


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
