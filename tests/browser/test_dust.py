import pytest
from playwright.sync_api import expect

from retinaq.shared.cameras.profiles import Dust, add_profile
from retinaq.shared.cameras.shots import Shot
from retinaq.shared.jobs import leases
from retinaq.shared.runtime.store import bundle
from tests.browser.test_reading import await_pixels
from tests.support.clinics import graded, pictures
from tests.support.jobs import LEASE, admit, write

RINGS = [(0.3 + 0.03 * number, 0.7, 0.012) for number in range(12)]
AROUND_THE_FIRST = [143, 348, 165, 369]


def learn(clinic, too_dirty=False):
    clinic.screen("first")
    dust = Dust(patterns=[RINGS], current=[0], too_dirty=too_dirty)
    return write(clinic.backend, add_profile, 1, "dust", marks_key="profiles/a", dust=dust)


def take(clinic, profile, patient, patterns):
    """A right eye that showed these patterns. Returns its case."""
    backend, case = clinic.backend, clinic.photograph(f"{patient}_right.jpg", None)["episode"]
    [ticket] = admit(backend)
    write(backend, leases.claim, ticket, LEASE)
    backend.store.put(key := f"pictures/{patient}", bundle(pictures()))
    shot = Shot(profile_id=profile.id, marks_key=profile.marks_key, patterns=patterns)
    write(backend, leases.finish, ticket, graded(2), key, shot)
    return case


def ringed(pixels):
    return (pixels[:, 2] > 150).any()


def test_the_viewer_rings_dust_only_where_it_was_divided_out(clinic, sign_in, assert_accessible):
    profile, page = learn(clinic), sign_in("clinician")
    dusty, clean = take(clinic, profile, "p1", (0,)), take(clinic, profile, "p2", ())
    page.goto(f"/cases/{clean}")
    await_pixels(page, AROUND_THE_FIRST, lambda pixels: pixels.any() and not ringed(pixels))
    expect(page.get_by_text("camera dust")).to_have_count(0)
    page.goto(f"/cases/{dusty}")
    await_pixels(page, AROUND_THE_FIRST, ringed)
    expect(page.get_by_text("dashed rings: camera dust")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Marks").uncheck()
    await_pixels(page, AROUND_THE_FIRST, lambda pixels: not ringed(pixels))


@pytest.mark.parametrize(
    ("too_dirty", "words"), [(False, "Clean the camera when you can"), (True, "Clean the camera now")]
)
def test_the_camp_is_told_to_clean_the_camera_until_it_has(clinic, sign_in, too_dirty, words):
    profile, page = learn(clinic, too_dirty), sign_in("uploader")
    page.goto("/live")
    expect(page.get_by_text(f"{words}: Camera of 512 by 512 pixels.")).to_be_visible()
    for number in range(5):
        take(clinic, profile, f"p{number}", ())
    expect(page.get_by_text(words)).to_have_count(0)
