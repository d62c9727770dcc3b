import numpy as np
import pytest

from retinaq.shared.domain import Layer
from retinaq.workers.methods.common.candidates import LESION
from retinaq.workers.methods.common.lesion_kinds import as_level, as_prominence, bright_lesions
from retinaq.workers.segmentation.layers import THRESHOLD
from tests.workers.methods.drawings import circle


def test_a_layer_crosses_its_threshold_where_a_candidate_becomes_a_lesion():
    assert as_level(LESION - 0.01) < THRESHOLD <= as_level(LESION + 0.01)
    assert as_prominence(as_level(np.array([0, 2, 9]))) == pytest.approx([0, 2, 9], abs=0.2)


def test_a_wide_faint_patch_is_a_soft_exudate_and_a_strong_one_is_hard():
    faint, strong = circle(64, (16, 16), 6), circle(64, (48, 48), 6)
    layers = bright_lesions(faint | strong, np.float32(4 * faint + 12 * strong))
    assert ((layers[Layer.SOFT_EXUDATES] >= THRESHOLD) == faint).all()
    assert ((layers[Layer.HARD_EXUDATES] >= THRESHOLD) == strong).all()
