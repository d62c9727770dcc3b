import numpy as np
import pytest

from retinaq.workers.methods.lbacs_lstm.adaptive_contour import fit_regions, local_entropy
from retinaq.workers.methods.lbacs_lstm.contour_windows import Windows
from retinaq.workers.methods.lbacs_lstm.level_set import binary_step, boundary_indicator, dirac, evolve
from tests.workers.methods.drawings import circle, dice

DISC = circle(64, (32, 32), 12)
BIAS = np.tile(np.linspace(0.55, 1.45, 64), (64, 1))


def biased_disc(gain=1.0):
    """The disc's left edge is darker than the background's right, so no one threshold finds it."""
    picture = BIAS * np.where(DISC, 140, 100) + np.random.default_rng(0).normal(0, 2, DISC.shape)
    assert picture[DISC].min() < picture[~DISC].max()
    return (gain * picture).astype(np.float32)


def test_the_smoothed_dirac_has_unit_area_within_its_width():
    phi = np.linspace(-3, 3, 601)
    assert dirac(phi).sum() * 0.01 == pytest.approx(1)
    assert dirac(phi)[np.abs(phi) >= 1.5] == pytest.approx(0)


@pytest.mark.parametrize("gain", [1, 0.05])
def test_the_level_set_converges_on_a_disc_under_a_bias_field(gain):
    indicator = boundary_indicator(biased_disc(gain))
    phi = evolve(binary_step(circle(64, (30, 33), 22)), indicator, 200)
    assert dice(phi < 0, DISC) > 0.9
    assert dice(evolve(phi, indicator, 100) < 0, phi < 0) > 0.97


def test_the_plain_indicator_lets_the_contour_through_a_faint_edge():
    phi = evolve(binary_step(circle(64, (30, 33), 22)), boundary_indicator(biased_disc(0.01), rho=1), 200)
    assert dice(phi < 0, DISC) < 0.5


@pytest.mark.parametrize("radius", [9, 15])
def test_the_adaptive_contour_finds_the_disc_and_the_bias_field(radius):
    phi, bias = fit_regions(biased_disc(), binary_step(circle(64, (33, 31), radius)), 40)
    assert dice(phi < 0, DISC) > 0.95
    assert np.corrcoef(bias.ravel(), BIAS.ravel())[0, 1] > 0.98


def test_windows_in_a_stack_do_not_affect_each_other():
    picture, start = biased_disc(), binary_step(circle(64, (32, 32), 15))
    together, _ = fit_regions(np.stack([picture, 255 - picture.T]), np.stack([start, start]), 5)
    assert together[0] == pytest.approx(fit_regions(picture, start, 5)[0], abs=0.02)


def test_local_entropy_is_one_bit_on_an_edge_and_none_away_from_it():
    entropy = local_entropy(np.repeat(np.float32([[0, 100]]), 16, axis=1).repeat(32, axis=0))
    assert entropy[16, 16] == pytest.approx(np.log(2) / np.log(6), rel=0.05)
    assert entropy[16, 2] == pytest.approx(0, abs=1e-4)


def test_windows_take_the_strongest_peaks_and_paste_back_in_place_at_a_corner():
    prominent = np.zeros((64, 64), np.float32)
    prominent[0, 63], prominent[30, 30], prominent[55, 5] = 9, 5, 3
    windows = Windows.on_peaks(prominent, 2)
    assert windows.cut(prominent)[:, 12, 12].tolist() == [9, 5]
    assert (windows.paste(windows.cut(prominent) > 0, 64) == (prominent > 4)).all()
