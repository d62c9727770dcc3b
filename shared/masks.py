"""Put a mask that covers an assessment's frame back on the original's pixels, and write it."""

import cv2
import numpy as np
import pyvips
from numpy.typing import NDArray

from retinaq.shared.assessment import Frame


def in_original(mask: NDArray[np.uint8], frame: Frame) -> NDArray[np.uint8]:
    """The mask at the original's size, and zero outside the frame."""
    left, top, side = round(frame.left), round(frame.top), round(frame.side)
    scaled = cv2.resize(mask, (side, side), interpolation=cv2.INTER_LINEAR if side > len(mask) else cv2.INTER_AREA)
    inside = scaled[max(-top, 0) : frame.height - top, max(-left, 0) : frame.width - left]
    whole = np.zeros((frame.height, frame.width), np.uint8)
    whole[max(top, 0) : top + side, max(left, 0) : left + side] = inside
    return whole


def as_png(mask: NDArray[np.uint8]) -> bytes:
    """libvips takes half of OpenCV's time."""
    return bytes(pyvips.Image.new_from_array(mask).pngsave_buffer(compression=2, filter="none"))
