"""Array conventions for every imaging step.

Colour pictures are height x width x 3, 8-bit, in OpenCV's blue-green-red order. Masks are 8-bit, and zero outside.
Points are (x, y). *Unit* coordinates run from 0 to 1 across the square frame around the field of view.
"""

from typing import Annotated, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator


def _set_aside(array: NDArray[Any], info: Any) -> str:
    name = str(len(info.context))
    info.context[name] = array
    return name


def _take_back(name: str, info: Any) -> NDArray[Any]:
    return info.context[name]


# In a value that is written as JSON, an array is a name. The array itself is kept in the context, under that name.
Array = Annotated[NDArray[Any], PlainValidator(_take_back), PlainSerializer(_set_aside)]
Arrays = dict[str, Array]
_RING = (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)


def resized(picture: Array, side: int) -> Array:
    """A square picture at another size, without aliasing.

    Halving and then interpolating is several times quicker than area averaging by an odd factor.
    """
    while picture.shape[0] >= 2 * side:
        half = picture.shape[0] // 2
        picture = cv2.resize(picture[: 2 * half, : 2 * half], (half, half), interpolation=cv2.INTER_AREA)
    if picture.shape[0] == side:
        return picture
    return cv2.resize(
        picture, (side, side), interpolation=cv2.INTER_CUBIC if picture.shape[0] < side else cv2.INTER_LINEAR
    )


def ring(pictures: Array) -> Array:
    """The eight neighbours of each inner pixel, clockwise, on a new first axis."""
    height, width = pictures.shape[-2:]
    return np.stack([pictures[..., 1 + y : height - 1 + y, 1 + x : width - 1 + x] for y, x in _RING])
