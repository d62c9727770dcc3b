import cv2
import numpy as np
import pytest

from retinaq.workers.enhancement.field_of_view import read_field
from retinaq.workers.labels import Labelled
from retinaq.workers.training.dust import camera_specks, drawn_speck, lay_specks
from tests.support.photograph_files import saved


def test_drawn_specks_are_small_faint_and_reddish():
    random = np.random.default_rng(0)
    for speck in (drawn_speck(random) for _ in range(100)):
        blue, green, red = speck.max(axis=(0, 1))
        assert 0.02 <= green <= 0.13 and 0.4 <= red / green <= 0.7 and blue / green >= 0.95
        assert 2 <= np.sqrt(4 * (speck[..., 1] >= green / 2).sum() / np.pi) <= 11


@pytest.mark.parametrize("side", [512, 1024])
def test_specks_take_the_same_share_of_the_light_at_any_size(side):
    field, speck = np.full((side, side, 3), 200, np.uint8), np.full((8, 8, 3), 0.1, np.float32)
    lost = 1 - lay_specks(np.random.default_rng(0), field, [speck] * 5) / field
    assert lost.mean() == pytest.approx(5 * 64 * 0.095 / 1024**2, rel=0.02)
    assert (field == 200).all()


def test_a_cameras_specks_are_found_and_no_patients_lesion_is(tmp_path):
    random, rows = np.random.default_rng(0), []
    for number in range(7):
        pixels = cv2.circle(np.zeros((1024, 1024, 3), np.uint8), (512, 512), 511, (180, 90, 40), -1)
        cv2.circle(pixels, random.integers(300, 700, 2).tolist(), 5, (120, 40, 20), -1)
        for place in (200, 500), (760, 380):
            cv2.circle(pixels, place, 3, (171, 81, 36), -1)
        (path := tmp_path / f"{number}.bmp").write_bytes(saved(pixels, "BMP"))
        rows.append(Labelled("camera", path, str(number), 2))
    specks = camera_specks(rows, read_field(path.read_bytes()))
    assert [speck[..., 1].max() for speck in specks] == pytest.approx([0.1, 0.1], abs=0.02)
