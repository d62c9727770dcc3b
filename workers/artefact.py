"""Bytes for what a stage gives out: its value for the next stage, and pictures to keep."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np
import safetensors.numpy
import simplejpeg
from pydantic import TypeAdapter

from retinaq.workers.arrays import Array, Arrays

_JSON = "json"
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def pack(arrays: Arrays) -> bytes:
    """Uncompressed: the next stage usually runs in the same process, and must see the very same pixels."""
    return safetensors.numpy.save({str(name): np.asarray(array, order="C") for name, array in arrays.items()})


def unpack(artefact: bytes) -> Arrays:
    return safetensors.numpy.load(artefact)


def dump(value: object) -> bytes:
    """A dataclass as JSON, with its arrays packed beside it."""
    arrays: Arrays = {}
    text = _adapter(type(value)).dump_json(value, context=arrays)
    return pack(arrays | {_JSON: np.frombuffer(text, np.uint8)})


def load[Value](kind: type[Value], artefact: bytes) -> Value:
    arrays = unpack(artefact)
    return _adapter(kind).validate_json(arrays[_JSON].tobytes(), context=arrays)


def jpeg(picture: Array, quality: int) -> bytes:
    return bytes(simplejpeg.encode_jpeg(picture, quality, "BGR", "420"))


def png(mask: Array) -> bytes:
    return cv2.imencode(".png", mask, (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE))[1].tobytes()
