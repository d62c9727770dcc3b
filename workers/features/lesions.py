"""Count and measure lesions in the units that a clinician uses."""

from dataclasses import dataclass

import cv2
import numpy as np

from retinaq.shared.assessment import LesionLoad, Quadrants
from retinaq.shared.domain import Laterality
from retinaq.workers.arrays import Array
from retinaq.workers.segmentation.layers import THRESHOLD, present
from retinaq.workers.segmentation.survey import Landmarks

_SMALLEST = 3  # pixels of a 1024-pixel field


@dataclass(frozen=True)
class Spots:
    """The separate lesions of one kind, in unit coordinates."""

    centres: Array
    areas: Array
    peaks: Array  # each one's highest probability
    to_fovea: Array  # from each one's nearest pixel, in disc diameters; infinite when the fovea is out of view


def find_spots(probability: Array, landmarks: Landmarks) -> Spots:
    side = len(probability)
    places = np.flatnonzero(probability >= THRESHOLD)
    if not places.size:
        return Spots(np.zeros((0, 2)), np.zeros(0), np.zeros(0), np.zeros(0))
    parts: Array = cv2.connectedComponents(present(probability))[1].ravel()[places] - 1
    y, x = (np.array(np.divmod(places, side)) + 0.5) / side
    sizes = np.bincount(parts)
    centres = np.column_stack([np.bincount(parts, x), np.bincount(parts, y)]) / sizes[:, None]
    peaks, to_fovea = np.zeros(len(sizes)), np.full(len(sizes), np.inf)
    np.maximum.at(peaks, parts, probability.ravel()[places] / 255)
    if landmarks.fovea:
        np.minimum.at(
            to_fovea, parts, np.hypot(x - landmarks.fovea[0], y - landmarks.fovea[1]) / landmarks.disc_diameter
        )
    kept = sizes >= _SMALLEST * (side / 1024) ** 2
    return Spots(centres[kept], sizes[kept] / side**2, peaks[kept], to_fovea[kept])


def lesion_load(spots: Spots, landmarks: Landmarks) -> LesionLoad:
    across, down = (spots.centres - (landmarks.fovea or (0.5, 0.5))).T
    nasal = across < 0 if landmarks.eye is Laterality.LEFT else across > 0
    quadrant = 2 * (down > 0) + nasal
    areas = spots.areas / landmarks.disc_diameter**2

    def by_quadrant(weights: Array | None) -> Quadrants:
        totals = np.bincount(quadrant, weights, minlength=4).round(4).tolist()
        return Quadrants(**dict(zip(Quadrants.model_fields, totals, strict=True)))

    return LesionLoad(
        count=len(areas),
        area=round(float(areas.sum()), 4),
        count_by_quadrant=by_quadrant(None),
        area_by_quadrant=by_quadrant(areas),
    )
