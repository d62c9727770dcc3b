import numpy as np

from retinaq.workers.cameras.spots import ranked


def test_a_rank_is_what_sorting_would_give():
    planes = np.random.default_rng(0).integers(-128, 128, (60, 16, 16), np.int8)
    planes[:, 0, :3] = -128, 0, 127
    for rank in (1, 12, 30, 60):
        assert np.array_equal(ranked(planes, rank), np.sort(planes, axis=0)[-rank])
