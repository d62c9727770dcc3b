"""JPEG, decoded at reduced scale and only when whole.

libjpeg paints grey whatever it cannot read, and merely warns. Here every warning is fatal. Cameras also cause
warnings that cost no pixel, so a refused file is rewritten without those quirks and decoded as strictly again.
"""

import re
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from retinaq.shared.photographs.strips import Samples, array_strips, assemble

_START, _END, _SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_LOSSLESS_FRAMES = (0xC3, 0xCB)
_FRAMES = (*_SEQUENTIAL_FRAMES, *_LOSSLESS_FRAMES, 0xC2, 0xC9, 0xCA)
_JPEG_LS_FRAME = 0xF7
_JFIF, _ADOBE = 0xE0, 0xEE
_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_MOST_SEGMENTS = 10_000


class Frame(NamedTuple):
    """What a stream's frame header says."""

    width: int
    height: int
    bits: int
    is_lossless: bool
    is_jpeg_ls: bool
    sampling: bytes  # one byte for each component


def read_frame(data: bytes) -> Frame:
    frame = next(segment for segment in _split(data)[0] if segment[1] in (*_FRAMES, _JPEG_LS_FRAME))
    width, height, kind = int.from_bytes(frame[7:9]), int.from_bytes(frame[5:7]), frame[1]
    return Frame(width, height, frame[4], kind in _LOSSLESS_FRAMES, kind == _JPEG_LS_FRAME, frame[11::3])


def decode_jpeg(data: bytes, width: int, height: int, reduction: int) -> NDArray[np.uint8]:
    """BGR pixels, 1/`reduction` of the stored size rounded up. Raises ValueError unless every one was read."""
    # Lossless JPEG cannot be decoded at reduced scale, and simplejpeg overruns its buffer when asked to.
    scale = 1 if read_frame(data).is_lossless else reduction

    def strictly(stream: bytes) -> NDArray[np.uint8]:
        pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
            stream,
            colorspace="BGR",
            min_width=-(-width // scale),
            min_height=-(-height // scale),
            min_factor=scale,
            strict=True,
        )
        if scale == reduction:
            return pixels
        reduced = np.empty((-(-height // reduction), -(-width // reduction), 3), np.uint8)
        assemble(array_strips(pixels[..., ::-1]), reduced, reduction)
        return reduced

    try:
        return strictly(data)
    except ValueError:
        return strictly(_without_quirks(data))


def require_end(data: bytes) -> None:
    """For decoders that are less strict than ours, or that search for seconds for a marker that is not there."""
    if not data.rstrip(b"\x00\xff").endswith(_END):
        raise ValueError("cut short")


def deep_samples(data: bytes) -> Samples:
    """RGB or grey of more than 8 bits; lossless colours come as they are stored. Raises ValueError if cut short."""
    from imagecodecs import jpeg8_decode

    require_end(data)
    frame = read_frame(data)
    space = "RGB" if frame.is_lossless and len(frame.sampling) == 3 else None  # in and out alike: nothing is converted
    samples: Samples = jpeg8_decode(data, colorspace=space, outcolorspace=space)
    # This decoder hides libjpeg's warnings, so what it could not read is known only by its colour: exactly mid-grey.
    if (samples[-1, -8:] == 1 << frame.bits - 1).all():
        raise ValueError("cut short")
    return samples


def marked_as_rgb(data: bytes) -> bytes:
    """For a stream that its container calls RGB, which libjpeg would take for YCbCr unless a marker says otherwise."""
    segments, _ = _split(data)
    if any(segment[1] in (_JFIF, _ADOBE) and len(segment) >= len(_ADOBE_RGB) for segment in segments):
        return data
    if len(set(read_frame(data).sampling)) > 1:  # only chroma is ever subsampled
        return data
    return _START + _ADOBE_RGB + data[len(_START) :]


def _split(data: bytes) -> tuple[list[bytes], int]:
    """The segments up to the first scan's header, without stray bytes between them, and where they end."""
    segments, position = [], len(_START)
    for _ in range(_MOST_SEGMENTS):
        marker = _SEGMENT.search(data, position)
        if marker is None:
            break
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segments.append(data[marker.start() : position])
        if marker[0] == _SCAN:
            return segments, position
    raise ValueError("no scan")


def _without_quirks(data: bytes) -> bytes:
    (*segments, scan), position = _split(data)
    frame = next(segment for segment in segments if segment[1] in _FRAMES)
    coded, end, _ = data[position:].partition(_END)
    if frame[1] in _SEQUENTIAL_FRAMES and scan[4] == frame[9]:
        # One scan holds every component. Some phones leave its unused spectral range at zero, and libjpeg
        # itself notices when it is short, so the end marker is not needed as proof.
        scan = scan[:-3] + b"\x00\x3f\x00"
    elif not end:
        raise ValueError("later scans may be missing")
    # Padding goes, so that a tail lost to zeros shows as missing. Two bytes stay: data may end in a real zero.
    coded = coded[: len(coded.rstrip(b"\x00")) + 2]
    kept = (segment for segment in segments if segment[1] < _JFIF or segment[1] == _ADOBE)
    return b"".join((_START, *kept, scan, coded, _END))
