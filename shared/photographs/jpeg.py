"""JPEG, decoded at reduced scale and only when whole.

libjpeg paints grey whatever it cannot read, and merely warns. Here every warning is fatal. Cameras also cause
warnings that cost no pixel, so a refused file is rewritten without those quirks and decoded as strictly again.
"""

import re

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

_START, _END, _SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_LOSSLESS_FRAMES = (0xC3, 0xCB)
_FRAMES = (*_SEQUENTIAL_FRAMES, *_LOSSLESS_FRAMES, 0xC2, 0xC9, 0xCA)
_JFIF, _ADOBE = 0xE0, 0xEE
_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_MOST_SEGMENTS = 10_000


def decode_jpeg(data: bytes, width: int, height: int, reduction: int) -> NDArray[np.uint8]:
    """BGR pixels, 1/`reduction` of the stored size rounded up. Raises ValueError unless every one was read."""
    # Lossless JPEG cannot be decoded at reduced scale, and simplejpeg overruns its buffer when asked to.
    lossless = any(segment[1] in _LOSSLESS_FRAMES for segment in _split(data)[0])
    scale = 1 if lossless else reduction

    def strictly(stream: bytes) -> NDArray[np.uint8]:
        pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
            stream,
            colorspace="BGR",
            min_width=-(-width // scale),
            min_height=-(-height // scale),
            min_factor=scale,
            strict=True,
        )
        return pixels if scale == reduction else np.array(Image.fromarray(pixels).reduce(reduction))

    try:
        return strictly(data)
    except ValueError:
        return strictly(_without_quirks(data))


def marked_as_rgb(data: bytes) -> bytes:
    """For a stream that its container calls RGB, which libjpeg would take for YCbCr unless a marker says otherwise."""
    segments, _ = _split(data)
    if any(segment[1] in (_JFIF, _ADOBE) and len(segment) >= len(_ADOBE_RGB) for segment in segments):
        return data
    if simplejpeg.decode_jpeg_header(data, strict=False)[3] != "444":  # only chroma is ever subsampled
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
