import numpy as np
import pytest

from retinaq.workers.methods.bpn import compared_vessels
from retinaq.workers.methods.bpn.mean_shift import mean_shift_disc
from retinaq.workers.methods.common.working_picture import green, working_picture
from retinaq.workers.segmentation import vessels
from retinaq.workers.segmentation.layers import THRESHOLD
from tests.workers.methods import drawings
from tests.workers.methods.drawings import circle, dice


@pytest.mark.parametrize(
    ("find", "least"),
    [
        (vessels.top_hat_vessels, 0.8),
        (compared_vessels.median_vessels, 0.8),
        (compared_vessels.kirsch_vessels, 0.4),  # it finds the two edges, and not the middle
    ],
)
def test_drawn_vessels_are_found(find, least):
    pixels, mask = working_picture(drawings.retina(diseased=False))
    assert dice(find(green(pixels), mask) > 0, drawings.vessel_mask() > 0) > least


def test_local_entropy_cuts_between_two_classes_that_are_equally_varied():
    bars = np.tile(np.arange(128) % 32 < 4, (128, 1))
    plane = np.uint8(150 - 60 * bars + np.random.default_rng(0).integers(-12, 13, bars.shape))
    assert dice(compared_vessels.local_entropy_vessels(plane, np.full_like(plane, 255)) > 0, bars) > 0.85


def test_mean_shift_climbs_to_the_disc_from_beside_it():
    plane = green(drawings.retina(diseased=True).pixels)
    found = mean_shift_disc(plane, (355 / 512, 280 / 512), 2 * drawings.DISC_RADIUS / 512)
    assert dice(found >= THRESHOLD, circle(512, drawings.DISC, drawings.DISC_RADIUS)) > 0.85
