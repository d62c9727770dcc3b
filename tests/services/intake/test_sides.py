"""Settling which eye a photograph is of."""

from tests.support.clinics import graded

LOOKS_RIGHT = graded(0, eye="right", eye_confident=True)


def test_an_uploader_sees_and_changes_only_what_is_in_doubt(clinic):
    uploader = clinic.user("nurse", "uploader")
    sure, unknown = clinic.photograph("1_R", LOOKS_RIGHT), clinic.photograph("a", 0, patient="1")
    for job, status in ((sure, 409), (unknown, 200)):
        assert uploader.get(f"/jobs/{job['id']}/preview.jpg").status_code == status
        assert uploader.put(f"/jobs/{job['id']}/eye", json={"eye": "left"}).status_code == status
    assert clinic.camp().visits()["1"]["advice"] == "done"


def test_a_side_is_confirmed_only_once_the_doubt_has_been_shown(clinic):
    clinic.photograph("1_R", 0)
    job = clinic.photograph("a", LOOKS_RIGHT)
    clinic.admin.patch(f"/jobs/{job['id']}", json={"patient": "1", "eye": "left"}).raise_for_status()
    clinic.admin.patch(f"/jobs/{job['id']}", json={"patient": "1"}).raise_for_status()
    assert clinic.camp().visits()["1"]["advice"] == "check side"
    clinic.admin.patch(f"/jobs/{job['id']}", json={"eye": "left"}).raise_for_status()
    assert (clinic.camp().visits()["1"]["advice"], clinic.camp().problems()) == ("done", [])
