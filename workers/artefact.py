"""What one stage passes to the next: named arrays in one NumPy archive, with pictures as JPEG."""

import io

import cv2
import numpy as np
import simplejpeg

from retinaq.workers.arrays import Array

Arrays = dict[str, Array]


def pack(arrays: Arrays) -> bytes:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def unpack(artefact: bytes) -> Arrays:
    return dict(np.load(io.BytesIO(artefact), allow_pickle=False))


def jpeg(picture: Array, quality: int, subsampling: str = "420") -> bytes:
    return bytes(simplejpeg.encode_jpeg(picture, quality, "BGR", subsampling))


def from_jpeg(encoded: Array, side: int) -> Array:
    """A square picture at its full side, or at a half, a quarter or an eighth of it."""
    return np.asarray(simplejpeg.decode_jpeg(encoded, "BGR", min_height=side, min_width=side))


def png(mask: Array) -> bytes:
    return cv2.imencode(".png", mask, (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE))[1].tobytes()
