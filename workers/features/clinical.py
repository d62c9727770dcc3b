"""The measurements that go out with each result."""

import cv2
import numpy as np

from retinaq.shared.assessment import Features, Frame
from retinaq.shared.domain import DmeRisk, Layer
from retinaq.workers.arrays import Array
from retinaq.workers.features.findings import Findings
from retinaq.workers.features.lesions import lesion_load
from retinaq.workers.segmentation.layers import present
from retinaq.workers.segmentation.survey import Landmarks


def vessel_calibres(vessels: Array, landmarks: Landmarks) -> Array:
    """Widths in disc diameters along the centre lines of the vessels, from 1 to 1.5 diameters off the disc's centre."""
    if landmarks.disc is None:
        return np.zeros(0)
    diameter = landmarks.disc_diameter * len(vessels)
    centre = np.array(landmarks.disc) * len(vessels)
    (left, top), (right, bottom) = np.maximum([centre - 1.6 * diameter, centre + 1.6 * diameter], 0).astype(int)
    depth = cv2.distanceTransform(present(vessels[top:bottom, left:right]), cv2.DIST_L2, cv2.DIST_MASK_5)
    y, x = np.nonzero((depth > 0) & (depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8)) - 0.4))
    in_ring = np.abs(np.hypot(x + left - centre[0], y + top - centre[1]) / diameter - 1.25) <= 0.25
    return np.asarray((2 * depth[y, x][in_ring] - 1) / diameter)


def measure(found: Findings, frame: Frame) -> Features:
    spots, landmarks = found.spots, found.landmarks
    nearest = float(spots[Layer.HARD_EXUDATES].to_fovea.min(initial=np.inf))
    calibres = vessel_calibres(found.vessels, landmarks)
    return Features(
        microaneurysms=lesion_load(spots[Layer.MICROANEURYSMS], landmarks),
        haemorrhages=lesion_load(spots[Layer.HAEMORRHAGES], landmarks),
        hard_exudates=lesion_load(spots[Layer.HARD_EXUDATES], landmarks),
        soft_exudates=lesion_load(spots[Layer.SOFT_EXUDATES], landmarks),
        fovea_to_exudate=round(nearest, 2) if np.isfinite(nearest) else None,
        vessel_calibre_mean=round(float(calibres.mean()), 4) if calibres.size else None,
        vessel_calibre_widest=round(float(np.percentile(calibres, 95)), 4) if calibres.size else None,
        cup_to_disc=None,  # the cup is drawn too large on normal eyes, so its ratio would suggest glaucoma
        disc_diameter_px=round(landmarks.disc_diameter * frame.side, 1),
    )


def agreeing_with(features: Features, dme: DmeRisk | None) -> Features:
    """Without the nearest exudate's distance if the risk, which weighs how sure each spot is, says otherwise."""
    nearest = features.fovea_to_exudate
    if nearest is None or dme is None:
        return features
    implied = DmeRisk.WITHIN_ONE_DISC_DIAMETER if nearest <= 1 else DmeRisk.BEYOND_ONE_DISC_DIAMETER
    return features if implied is dme else features.model_copy(update={"fovea_to_exudate": None})
