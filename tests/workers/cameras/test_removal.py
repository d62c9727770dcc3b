import cv2
import numpy as np
import pytest

from retinaq.workers.cameras.marks import from_bundle, to_bundle
from retinaq.workers.cameras.removal import remove_dust
from retinaq.workers.enhancement.field_of_view import find_field
from tests.support.cameras import darkened, depth_at, drawn_eye, learned_from, specks

DUST = specks(1)


@pytest.fixture(scope="module")
def patterns():
    return from_bundle(to_bundle(learned_from([darkened(drawn_eye(n), DUST) for n in range(30)]).patterns))


def left_over(picture, truth, patterns):
    """At each speck, how much darker the cleaned picture is than the truth."""
    cleaned, wanted = remove_dust(find_field(picture), patterns)[0], find_field(truth)
    return np.array([depth_at(cleaned, x, y) - depth_at(wanted, x, y) for x, y, *_ in DUST])


@pytest.mark.parametrize("eye", range(30, 34))
def test_another_eyes_specks_are_divided_out(patterns, eye):
    dusty = darkened(drawn_eye(eye), DUST)
    assert np.median(left_over(dusty, drawn_eye(eye), [])) > 0.07
    left = left_over(dusty, drawn_eye(eye), patterns)
    assert np.abs(np.median(left)) < 0.015
    assert left.min() > -0.03


def test_they_are_found_in_a_resized_export(patterns):
    def resized(picture):
        return cv2.resize(picture, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC)

    left = left_over(resized(darkened(drawn_eye(30), DUST)), resized(drawn_eye(30)), patterns)
    assert np.abs(np.median(left)) < 0.015


@pytest.mark.parametrize("darkening", [0.12, 0.4, -0.3], ids=["microaneurysm", "haemorrhage", "exudate"])
def test_a_lesion_under_a_speck_stays(patterns, darkening):
    x, y, *_ = DUST[0]
    sick = darkened(drawn_eye(30), [(x, y, 2.5, darkening)])
    cleaned, shown = remove_dust(find_field(darkened(sick, DUST)), patterns)
    assert shown == (0,)
    assert depth_at(cleaned, x, y) / depth_at(find_field(sick), x, y) > 0.65


@pytest.mark.parametrize("lesions", [0, 1, 4])
def test_a_cleaned_sensors_photograph_is_untouched_even_with_lesions_where_specks_were(patterns, lesions):
    field = find_field(darkened(drawn_eye(30), [(x, y, radius, 0.5) for x, y, radius, _ in DUST[:lesions]]))
    cleaned, shown = remove_dust(field, patterns)
    assert shown == ()
    assert cleaned.pixels is field.pixels


def test_a_speck_that_has_fallen_off_leaves_no_bright_spot(patterns):
    left = left_over(darkened(drawn_eye(30), DUST[3:]), drawn_eye(30), patterns)
    assert left[:3].min() > -0.02
    assert np.abs(np.median(left[3:])) < 0.015


def test_a_mark_that_two_patterns_share_is_divided_out_once(patterns):
    assert remove_dust(find_field(darkened(drawn_eye(30), DUST)), patterns * 2)[1] == (0,)


def test_another_shape_of_frame_is_left_alone(patterns):
    assert remove_dust(find_field(darkened(drawn_eye(30), DUST)[:-60]), patterns)[1] == ()
