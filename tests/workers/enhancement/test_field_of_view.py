import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.masks import in_original
from retinaq.workers.enhancement.field_of_view import cut, find_field, read_field
from retinaq.workers.enhancement.illumination import normalise
from tests.support.photograph_files import retina, saved


def photograph(border=0, gain=1.0):
    """A field 600 px across, centred on (520, 350)."""
    picture = np.full((700, 1000, 3), border, np.uint8)
    inside = cv2.circle(np.zeros((600, 600), np.uint8), (300, 300), 300, 255, -1) > 0
    picture[50:650, 220:820][inside] = (retina(640, 640)[20:620, 20:620, ::-1] * gain)[inside]
    return picture


def with_text(picture):
    cv2.putText(picture, "ASHA RAO 1961", (10, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return picture


@pytest.mark.parametrize(
    "picture",
    [
        photograph(),
        photograph(128),
        photograph(255),
        photograph(gain=0.08),
        photograph(gain=1.0) | 6,
        with_text(photograph()),
    ],
    ids=["black", "grey border", "white border", "dark", "raised black", "burned-in text"],
)
def test_the_frame_is_the_square_around_the_field(picture):
    frame = find_field(picture, 256).frame
    assert (frame.left, frame.top, frame.side) == pytest.approx((220, 50, 600), abs=10)


def test_a_clipped_field_overhangs_the_picture():
    field = find_field(photograph()[130:570], 256)
    assert (field.frame.top, field.frame.side) == pytest.approx((-80, 600), abs=10)
    assert not field.mask(256)[:30].any()


def test_half_a_field_keeps_its_scale():
    picture = photograph()
    picture[:350] = 0
    assert find_field(picture, 256).frame.side == pytest.approx(600, abs=10)


def test_a_picture_cropped_inside_the_field_is_all_field():
    assert find_field(photograph()[200:500, 370:670], 256).mask(256).mean() > 0.9 * 255


def test_the_frame_is_in_the_originals_pixels_after_reduced_decoding():
    large = cv2.resize(photograph(), None, fx=4, fy=4)
    frame = read_field(saved(large[..., ::-1]), 256).frame
    assert (frame.width, frame.height) == (4000, 2800)
    assert (frame.left, frame.top, frame.side) == pytest.approx((880, 200, 2400), abs=40)


def test_a_mask_goes_back_where_it_was_cut_from():
    frame = find_field(photograph()[130:570], 256).frame
    drawn = cv2.circle(np.zeros((440, 1000), np.uint8), (700, 100), 30, 255, -1)
    y, x = np.nonzero(in_original(cut(drawn, frame, 256), frame) >= 128)
    assert (x.mean(), y.mean()) == pytest.approx((700, 100), abs=0.5)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 400), st.integers(1, 400), st.integers(0, 255), st.booleans())
def test_any_picture_has_a_field(height, width, level, noisy):
    picture = np.random.default_rng(0).integers(0 if noisy else level, level + 1, (height, width, 3), dtype=np.uint8)
    field = find_field(picture, 128)
    assert normalise(field.pixels, field.mask(128)).shape == (128, 128, 3)


def test_uneven_light_is_taken_out():
    field = find_field(photograph(), 256)
    shaded = (field.pixels * np.linspace(0.45, 1, 256)[:, None, None]).astype(np.uint8)
    even, uneven = (normalise(pixels, field.mask(256)).astype(int) for pixels in (field.pixels, shaded))
    assert np.abs(even - uneven).mean() < 0.2 * np.abs(field.pixels.astype(int) - shaded).mean()
    assert even.std() > 8
    assert (even[field.mask(256) == 0] == 128).all()
