import numpy as np

from retinaq.workers.methods.lbacs_lstm.sharpening import smooth_and_sharpen

EVERYWHERE = np.full((256, 256), 255, np.uint8)


def noisy(spread, level=100):
    return np.rint(level + spread * np.random.default_rng(0).normal(size=(256, 256))).astype(np.uint8)


def test_sharpening_overshoots_an_edge_and_calms_noise():
    step = np.repeat(np.uint8([[80, 160]]), 32, axis=1).repeat(16, axis=0)
    sharpened = smooth_and_sharpen(step)
    assert sharpened.min() < 80 and sharpened.max() > 160
    assert smooth_and_sharpen(noisy(8)).std() < 5
