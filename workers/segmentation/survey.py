"""Read the survey network's look at the whole field: is it a retina, can it be read, and where are its parts?"""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from retinaq.shared.domain import Laterality
from retinaq.workers.arrays import Array, resized
from retinaq.workers.enhancement.field_of_view import outline_mask
from retinaq.workers.enhancement.illumination import normalise

SURVEY_SIDE = 320
Point = tuple[float, float]
_USUAL_DISC_DIAMETER = 0.14  # of a 45° field
_SMALLEST_DISC = 0.09  # an ultra-wide field has 0.05 to 0.09
_NEAR_EDGE = 0.42  # from the middle


class Flaw(StrEnum):
    """Why a photograph cannot be read, and what the photographer can do about it."""

    BLUR = "out of focus: refocus on the vessels and retake"
    DARK = "too dark: dim the room, let the pupil widen or raise the flash, and retake"
    OVEREXPOSED = "overexposed: lower the flash and retake"
    HAZE = "hazy: clean the lens and retake; if it stays hazy, suspect cataract or bleeding"
    COVERED = "mostly covered: lift the eyelid, centre the camera on the pupil and retake"


# The network's verdicts, in order.
FUNDUS, POOR, FOVEA_IN_VIEW = range(3)
FLAWS = slice(3, 3 + len(Flaw))
MACULA_HIDDEN, WIDE_FIELD, SEVERAL_FIELDS, VERDICTS = range(FLAWS.stop, FLAWS.stop + 4)


@dataclass(frozen=True)
class Landmarks:
    """In unit coordinates. None is out of view, or not found."""

    disc: Point | None
    fovea: Point | None
    disc_diameter: float
    tiny_disc: bool = False  # too small for the field to be an ordinary one

    @property
    def eye(self) -> Laterality | None:
        """The disc is nasal to the fovea, so it lies to the right in a photograph of a right eye."""
        if self.disc is None:
            return None
        return Laterality.RIGHT if self.disc[0] > (self.fovea or (0.5, 0.5))[0] else Laterality.LEFT

    @property
    def usual(self) -> bool:
        """Whether the fovea lies beside the disc, at the distance that it does in most eyes."""
        return self._apart(1.7, 3.8, steepest=0.5)

    @property
    def possible(self) -> bool:
        """Whether it lies as it can in any eye, through a camera that is held askew."""
        return self._apart(1.2, 5.5, steepest=1.5)

    def _apart(self, nearest: float, furthest: float, steepest: float) -> bool:
        if self.disc is None or self.fovea is None:
            return False
        across, down = np.abs(np.subtract(self.disc, self.fovea))
        return bool(nearest < np.hypot(across, down) / self.disc_diameter < furthest and down < steepest * across)


def survey_input(pixels: Array, outline: Array) -> Array:
    """A field's colours, which show its flaws, and its enhanced form, as six channels."""
    colour = resized(pixels, SURVEY_SIDE)
    return cv2.merge([colour, normalise(colour, outline_mask(outline, SURVEY_SIDE))])


def find_landmarks(maps: Array, verdicts: Array) -> Landmarks:
    """From the network's three maps of logits (disc, cup, fovea) and its verdicts."""
    fovea = _peak(maps[2]) if verdicts[FOVEA_IN_VIEW] > -0.5 else None
    region = disc_region(maps[0])
    if not region.any():
        return Landmarks(None, fovea, _USUAL_DISC_DIAMETER)
    weights = region * (1 + np.tanh(maps[0] / 2))
    # The edge of the field may cut the disc, but seldom its longest chord.
    diameter = max(cv2.boundingRect(cv2.bitwise_and(region, np.asarray(maps[0] > 0, np.uint8)))[2:]) / len(region)
    centre, tiny = _centre(weights), diameter <= _SMALLEST_DISC
    if tiny and np.hypot(centre[0] - 0.5, centre[1] - 0.5) > _NEAR_EDGE:  # a sliver, or a glint on the rim
        return Landmarks(None, fovea, _USUAL_DISC_DIAMETER)
    return Landmarks(centre, fovea, _USUAL_DISC_DIAMETER if tiny or diameter >= 0.35 else diameter, tiny)


def disc_region(logits: Array) -> Array:
    """1 on and just around the one likeliest disc, since a large exudate can look like another."""
    _, parts = cv2.connectedComponents(np.asarray(logits > -1, np.uint8))
    mass = np.bincount(np.asarray(parts, np.int32).ravel(), np.maximum(logits + 1, 0).ravel())
    if mass.max() < 0.001 * logits.size:
        return np.zeros(logits.shape, np.uint8)
    return cv2.dilate(np.asarray(parts == mass.argmax(), np.uint8), np.ones((5, 5), np.uint8))


def _peak(logits: Array) -> Point:
    likelihood = np.exp(logits - logits.max())
    near = np.zeros(logits.shape, np.uint8)
    cv2.circle(near, cv2.minMaxLoc(cv2.blur(likelihood, (5, 5)))[3], len(logits) // 20, (1,), -1)
    return _centre(likelihood * near)


def _centre(weights: Array) -> Point:
    moments = cv2.moments(weights.astype(np.float32))
    side = len(weights)
    return (moments["m10"] / moments["m00"] + 0.5) / side, (moments["m01"] / moments["m00"] + 0.5) / side
