import cv2
import numpy as np
import pytest

from retinaq.workers.training.cups import shrink_cup


def circle(centre, radius):
    return cv2.circle(np.zeros((200, 240), np.uint8), centre, radius, 255, -1)


@pytest.mark.parametrize("seed", range(4))
def test_the_cup_shrinks_with_its_mask_and_the_retina_stays(seed):
    random, disc, cup = np.random.default_rng(seed), circle((130, 100), 50), circle((135, 100), 36)
    pixels = np.dstack([random.integers(256, size=disc.shape, dtype=np.uint8), cup, disc])
    moved, smaller = shrink_cup(random, pixels, disc, cup)
    assert 0.1 < smaller.sum() / cup.sum() < 0.85
    assert np.abs(moved[..., 1].astype(int) - smaller).max() <= 1
    assert (moved == pixels)[disc == 0].all()
