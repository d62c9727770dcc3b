"""The pages of readers and administrators, at every width, with names as long as people's really are."""

from tests.browser.chromium import LAPTOP, PHONE, layout_faults
from tests.support.clinics import graded, review, ungradable

WIDTHS = (PHONE["width"], 600, 768, 1000, LAPTOP["width"])
PERSON = {"name": "Venkatanarasimharajuvaripeta Lakshmi Narayanan", "phone": "+91 98450 11223"}


def test_every_page_is_accessible_and_nothing_overlaps_or_scrolls_sideways(clinic, sign_in, assert_accessible):
    patient, site = "MDU-2025-000123", "Madurai Government Rajaji Hospital"
    earlier = clinic.screen(patient, left=2, captured_on="2023-01-01", site=site, **PERSON)
    review(clinic.admin, earlier, left=2).raise_for_status()
    clinic.admin.post(f"/cases/{earlier}/calls", json={"note": "Her son will bring her on Friday"}).raise_for_status()
    case = clinic.screen(patient, left=graded(3, dme=2), right=ungradable(), acuity_left=0.25, site=site, **PERSON)
    clinic.photograph("retake.jpg", 2, site, patient=patient, eye="left")
    clinic.screen("P2", name="आशा देवी", left=ungradable())
    clinic.photograph("a_long_name_from_the_camera_20250301_101500_000123.jpg", 0)

    page = sign_in("administrator")
    user = clinic.admin.get("/users").json()["items"][1]
    clinic.admin.patch(f"/users/{user['id']}", json={"roles": ["administrator", "clinician"]}).raise_for_status()
    paths = f"/worklist /cases/{case} /cases/{case}/slip /cases/{earlier}/letter /calls /dashboard /exports /programme"
    faults = {}
    for path in f"{paths} /cases/{earlier}/follow-up /users /audit /account /sign-in".split():
        assert page.goto(path).ok
        page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
        for width in WIDTHS:
            page.set_viewport_size(LAPTOP | {"width": width})
            if found := layout_faults(page):
                faults[path, width] = found
        assert_accessible(page)
    assert faults == {}


def test_the_check_sees_an_overlap_and_a_page_that_is_too_wide(sign_in):
    page = sign_in("coordinator", viewport=PHONE)
    page.evaluate("document.querySelector('main button').style.cssText = 'margin-top: -5rem; min-width: 30rem'")
    found = " ".join(layout_faults(page))
    assert "overlaps" in found and '"Filter" is off the edge' in found and "scrolls sideways" in found
