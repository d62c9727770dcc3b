"""Put a mask that covers an assessment's frame back on the original's pixels, and write it."""

import struct
import zlib

import cv2
import numpy as np
from imagecodecs import zlibng_encode
from numpy.typing import NDArray

from retinaq.shared.assessment import Frame

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_LESS_THE_ROW_ABOVE = 2  # a PNG filter


def in_original(mask: NDArray[np.uint8], frame: Frame) -> NDArray[np.uint8]:
    """The mask at the original's size, and zero outside the frame."""
    left, top, side = round(frame.left), round(frame.top), round(frame.side)
    scaled = cv2.resize(mask, (side, side), interpolation=cv2.INTER_LINEAR if side > len(mask) else cv2.INTER_AREA)
    inside = scaled[max(-top, 0) : frame.height - top, max(-left, 0) : frame.width - left]
    whole = np.zeros((frame.height, frame.width), np.uint8)
    whole[max(top, 0) : top + side, max(left, 0) : left + side] = inside
    return whole


def as_png(mask: NDArray[np.uint8]) -> bytes:
    """An 8-bit grey PNG file. With zlib-ng it takes a third of OpenCV's time, and is no larger."""
    height, width = mask.shape
    filtered = bytearray(height * (1 + width))
    rows = np.frombuffer(filtered, np.uint8).reshape(height, -1)
    rows[:, 0], rows[0, 1:] = _LESS_THE_ROW_ABOVE, mask[0]
    np.subtract(mask[1:], mask[:-1], out=rows[1:, 1:])
    header = struct.pack(">IIB4x", width, height, 8)
    chunks = (b"IHDR" + header, b"IDAT" + zlibng_encode(filtered, 2), b"IEND")
    return _PNG_SIGNATURE + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )
