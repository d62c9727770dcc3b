"""Lesions as the grader weighs them: a few numbers that grow slowly, so that no one blot decides."""

import numpy as np

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array
from retinaq.workers.features.lesions import Spots
from retinaq.workers.segmentation.layers import LESIONS


def _certainty(spots: Spots) -> Array:
    """From 0 for a spot at the threshold to 1 for one beyond doubt."""
    return np.asarray(np.clip(2 * spots.peaks - 1, 0, 1) ** 3)


def lesion_scores(spots: dict[Layer, Spots]) -> Array:
    """For each kind, the logarithm of its area, with each spot weighed by its certainty."""
    return np.log1p([2e4 * _certainty(spots[layer]) @ spots[layer].areas for layer in LESIONS])


def macular_scores(exudates: Spots) -> Array:
    """The logarithms of the weighed count of exudates within 0.75 and 1 disc diameter of the fovea, and anywhere."""
    return np.log1p([4 * _certainty(exudates)[exudates.to_fovea <= reach].sum() for reach in (0.75, 1, np.inf)])
