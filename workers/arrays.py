"""Array conventions for every imaging step.

Colour pictures are height x width x 3, 8-bit, in OpenCV's blue-green-red order. Masks are 8-bit, and zero outside.
Points are (x, y). *Unit* coordinates run from 0 to 1 across the square frame around the field of view.
"""

from typing import Any

import cv2
from numpy.typing import NDArray

Array = NDArray[Any]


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
