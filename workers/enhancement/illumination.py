"""Remove what the camera and the flash add, and leave the retina's own detail."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array, resized

NEUTRAL = 128
_COARSE = 128
_SIGMA = _COARSE / 30
_GAIN = 330
_USUAL_CONTRAST = 0.028


def normalise(pixels: Array, mask: Array) -> Array:
    """Each pixel's difference from its surroundings, relative to their brightness; neutral grey outside the mask.

    With B the Gaussian average of the masked picture I (sigma: a thirtieth of the field) and L its brightness,
    the result is 128 + k (I - B) / L. The gain k rises for a picture of low contrast and falls for one of high
    contrast, by the square root of the ratio, so that cameras look more alike and haze still shows.
    """
    small = resized(pixels, _COARSE).astype(np.float32)
    inside = resized(mask, _COARSE) > 250
    weight = inside.astype(np.float32)
    background = _blur(small * weight[..., None]) / (_blur(weight)[..., None] + 1e-6)
    brightness = background @ np.array([0.15, 0.6, 0.25], np.float32) + 10
    detail = (np.abs(small[..., 1] - background[..., 1]) / brightness)[inside]
    contrast = float(np.median(detail)) if detail.size else _USUAL_CONTRAST
    gain = _GAIN * float(np.clip(np.sqrt(_USUAL_CONTRAST / (contrast + 1e-6)), 0.6, 1.8)) / brightness
    size = pixels.shape[1], pixels.shape[0]
    gains, offsets = cv2.resize(gain, size), cv2.split(NEUTRAL - background * gain[..., None])
    evened = [
        cv2.add(cv2.multiply(channel, gains, dtype=cv2.CV_32F), cv2.resize(offset, size), dtype=cv2.CV_8U)
        for channel, offset in zip(cv2.split(pixels), offsets, strict=True)
    ]
    return cv2.copyTo(cv2.merge(evened), mask, np.full_like(pixels, NEUTRAL))


def _blur(picture: Array) -> Array:
    return cv2.GaussianBlur(picture, (25, 25), _SIGMA, borderType=cv2.BORDER_CONSTANT)
