"""The pixels of a DICOM photograph, unless they are not what its header says: a misread eye could pass for healthy."""

import io
from functools import partial

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, convert_color_space, pixel_array

from retinaq.shared.photographs import dicom, jpeg
from retinaq.shared.photographs.dicom import disagreement
from retinaq.shared.photographs.strips import Pixels, Samples, array_strips, assemble

_ITEM = b"\xfe\xff\x00\xe0"  # the tag that starts compressed pixel data
_JPEG = b"\xff\xd8"
_JPEG_2000 = (b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP")
_YBR = ("YBR_FULL", "YBR_FULL_422")
# What the black around the field of view becomes when it is read in the wrong colour space, as BGR.
_MISREAD_BLACKS = {
    "it says YBR, but the colours are RGB": ((0, 121, 0), (12, 149, 12)),
    "it says RGB, but the colours are YBR": ((122, 122, 0), (134, 134, 24)),
}
_SMALLEST_SURROUND = 0.03  # of the picture
_MOST_PADDING = 4096  # bytes
_LOOKED_AT = 3 << 16  # samples


def dicom_pixels(data: bytes, reduction: int) -> Pixels:
    dataset = dicom.read(io.BytesIO(data), pixels=True)
    syntax = dataset.file_meta.TransferSyntaxUID
    _check_length(dataset)
    if not syntax.is_encapsulated or syntax == uid.RLELossless:
        samples = pixel_array(dataset, raw=True, view_only=True, correct_unused_bits=False)
        _check_planes(samples)
        pixels = _assembled(dataset, samples, dataset.PhotometricInterpretation, reduction)
    else:
        pixels = _decompressed(dataset, get_frame(dataset.PixelData, 0, number_of_frames=1), reduction)
    _check_colours(pixels)
    return pixels


def _decompressed(dataset: Dataset, frame: bytes, reduction: int) -> Pixels:
    """The stream itself says how it is coded, which the header's transfer syntax does not always."""
    colours = dataset.PhotometricInterpretation
    if frame.startswith(_JPEG_2000):
        if dataset.file_meta.TransferSyntaxUID not in uid.JPEG2000TransferSyntaxes:  # so its cost was not checked
            raise disagreement("it says JPEG, but the pixels are JPEG 2000")
        _check_size(dataset, *Image.open(io.BytesIO(frame), formats=["JPEG2000"]).size)
        return _assembled(dataset, imagecodecs.jpeg2k_decode(frame), colours, reduction)
    if not frame.startswith(_JPEG):
        raise disagreement("it says compressed, but the pixels are in no known coding")
    coding = jpeg.read_frame(frame)
    _check_size(dataset, coding.width, coding.height)
    if coding.is_jpeg_ls:
        jpeg.require_end(frame)
        return _assembled(dataset, imagecodecs.jpegls_decode(frame), colours, reduction)
    if colours == "RGB":
        frame = jpeg.marked_as_rgb(frame)
    if coding.bits == 8:
        return jpeg.decode_jpeg(frame, coding.width, coding.height, reduction)
    converted = colours in _YBR and not coding.is_lossless
    return _assembled(dataset, jpeg.deep_samples(frame), "RGB" if converted else colours, reduction)


def _assembled(dataset: Dataset, samples: Samples, colours: str, reduction: int) -> Pixels:
    if (samples.ndim == 3) != (dataset.SamplesPerPixel == 3):
        raise disagreement(f"it says {colours}, but the pixels are {'in colour' if samples.ndim == 3 else 'grey'}")
    if colours == "MONOCHROME1":
        samples = samples.max() - samples
    pixels = np.empty((-(-dataset.Rows // reduction), -(-dataset.Columns // reduction), 3), np.uint8)
    assemble(array_strips(samples, partial(_as_rgb, dataset, colours)), pixels, reduction)
    return pixels


def _as_rgb(dataset: Dataset, colours: str, strip: Samples) -> Samples:
    """RGB or grey, from the colour space that the samples are stored in."""
    bits = min(int(dataset.BitsStored), 8 * strip.itemsize)
    strip = strip.clip(0).astype(np.uint8 if strip.itemsize == 1 else np.uint16)
    if not dataset.file_meta.TransferSyntaxUID.is_encapsulated:
        strip &= (1 << bits) - 1  # the bits above those stored may hold anything
    if colours == "PALETTE COLOR":
        return apply_color_lut(strip, dataset)
    if colours in _YBR:
        return convert_color_space((strip >> max(bits - 8, 0)).astype(np.uint8), "YBR_FULL", "RGB")
    return strip


def _check_length(dataset: Dataset) -> None:
    declared, data = dataset.get_item("PixelData").length, dataset.PixelData  # type: ignore[attr-defined]
    said = dataset.file_meta.TransferSyntaxUID.is_encapsulated
    if said != data.startswith(_ITEM) or (not said and data.startswith((_JPEG + b"\xff", *_JPEG_2000))):
        says, are = ("compressed", "uncompressed") if said else ("uncompressed", "compressed")
        raise disagreement(f"it says {says}, but the pixels are {are}")
    if said:
        return
    if len(data) < declared:
        raise ValueError("cut short")
    samples = 2 if dataset.PhotometricInterpretation == "YBR_FULL_422" else dataset.SamplesPerPixel
    expected = dataset.Rows * dataset.Columns * samples * dataset.BitsAllocated // 8
    if not expected <= len(data) <= expected + _MOST_PADDING:
        picture = f"{dataset.Columns} x {dataset.Rows} {dataset.PhotometricInterpretation}"
        raise disagreement(f"{picture} in {dataset.BitsAllocated} bits is {expected} bytes, but there are {len(data)}")


def _check_size(dataset: Dataset, width: int, height: int) -> None:
    if (width, height) != (dataset.Columns, dataset.Rows):
        raise disagreement(f"it says {dataset.Columns} x {dataset.Rows}, but the picture is {width} x {height}")


def _check_planes(samples: Samples) -> None:
    """Whether the colours lie pixel by pixel or plane by plane. Read the other way, a picture is a grey mosaic."""
    if samples.ndim < 3:
        return
    planar = not samples.flags.c_contiguous
    in_file = (np.moveaxis(samples, 2, 0) if planar else samples).reshape(-1)
    middle = in_file[len(in_file) // 6 * 3 :][:_LOOKED_AT].astype(np.int32)
    if len(middle) < _LOOKED_AT // 8:
        return
    to_next, to_third = np.abs(np.diff(middle)), np.abs(middle[3:] - middle[:-3]).mean()
    steps = [to_next[phase::3].mean() for phase in range(3)]
    if planar and to_next.mean() > 2 * to_third:
        raise disagreement("it says a plane for each colour, but the colours are interleaved")
    if not planar and max(steps) < min(1.1 * min(steps), 0.8 * to_third):
        raise disagreement("it says interleaved colours, but each colour is a plane")


def _check_colours(pixels: Pixels) -> None:
    step = max(1, len(pixels) // 256)
    some = pixels[::step, ::step]
    for how, (darkest, brightest) in _MISREAD_BLACKS.items():
        if ((some >= darkest) & (some <= brightest)).all(axis=2).mean() > _SMALLEST_SURROUND:
            raise disagreement(how)
