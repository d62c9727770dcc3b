import numpy as np

from retinaq.shared.thresholds.drift import drift


def test_a_shift_is_noticed_either_way_and_chance_is_not():
    random = np.random.default_rng(0)
    assert [drift(random.normal(size=600).tolist()) for _ in range(100)] == [None] * 100
    for shift, direction in ((0.7, "higher"), (-0.7, "lower")):
        assert drift([*random.normal(shift, size=100), *random.normal(size=300)]) == direction


def test_a_few_patients_show_no_drift():
    assert drift([]) is drift([4.0] * 30 + [0.0] * 30) is None
