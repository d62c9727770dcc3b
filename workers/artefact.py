"""What a stage gives out: named arrays for the next stage, and pictures to keep."""

import cv2
import numpy as np
import safetensors.numpy
import simplejpeg

from retinaq.workers.arrays import Array

Arrays = dict[str, Array]


def pack(arrays: Arrays) -> bytes:
    """Uncompressed: the next stage usually runs in the same process, and must see the very same pixels."""
    return safetensors.numpy.save({str(name): np.asarray(array, order="C") for name, array in arrays.items()})


def unpack(artefact: bytes) -> Arrays:
    return safetensors.numpy.load(artefact)


def jpeg(picture: Array, quality: int) -> bytes:
    return bytes(simplejpeg.encode_jpeg(picture, quality, "BGR", "420"))


def png(mask: Array) -> bytes:
    return cv2.imencode(".png", mask, (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE))[1].tobytes()
