"""Which camera a photograph belongs to, and naming and merging them."""

import io

import pytest
from PIL import Image

from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.assessment import Assessment, Frame
from retinaq.shared.cameras.profiles import Dust, add_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import patients
from retinaq.shared.domain import Status
from tests.support.cameras import Worker, drawn_eye, file_of
from tests.support.clinics import graded, ungradable
from tests.support.jobs import rows, write
from tests.support.photograph_files import dicom

pytestmark = pytest.mark.portable


def listed(api):
    return [(one["name"], one["photographs"]) for one in reversed(api.get("/cameras").json()["items"])]


def take(clinic, name, width=1000, height=800, side=700, site="North", result=None):
    frame = Frame(width=width, height=height, left=0, top=0, side=side)
    clinic.photograph(f"{name}_left.jpg", (result or graded(0)).model_copy(update={"frame": frame}), site)


def test_tags_tell_cameras_apart_whatever_the_format_and_size(clinic, backend):
    eye = drawn_eye(0)
    files = {
        "a.jpg": file_of(eye, "CR-2", "11"),
        "b.jpg": file_of(eye[:-10], "CR-2", "11"),
        "c.dcm": dicom(eye[..., ::-1].copy(), ManufacturerModelName="CR-2", DeviceSerialNumber="11"),
        "d.jpg": file_of(eye, "CR-2", "12"),
        "e.jpg": file_of(eye, "<b>TRC"),
        "f.jpg": file_of(eye),
    }
    clinic.camp().post([("file", item) for item in files.items()]).raise_for_status()
    Worker(backend).finish()
    assert listed(clinic.admin) == [("CR-2, 11", 3), ("CR-2, 12", 1), ("<b>TRC", 1), ("Camera of 720 by 600 pixels", 1)]


def test_without_tags_the_site_the_frame_and_the_field_do(clinic):
    take(clinic, "a", side=300, result=ungradable())  # half in shadow
    take(clinic, "b")
    take(clinic, "c", side=715)
    take(clinic, "d", side=400, result=ungradable())
    take(clinic, "e", side=790)
    take(clinic, "f", width=1008)
    take(clinic, "g", site="South")
    take(clinic, "h", width=640, result=Assessment(status=Status.REJECTED, reason="a cat"))
    assert [count for _, count in listed(clinic.admin)] == [4, 1, 1, 1]
    assert len(listed(south := clinic.user("sam", "uploader", site="South"))) == 1
    assert south.get("/cameras/1").status_code == south.get("/cameras/1/dust.png").status_code == 404


def test_an_exporter_that_crops_to_the_field_is_one_camera(clinic):
    for number, side in enumerate((1500, 1512, 1490)):
        take(clinic, f"p{number}", side, side - 3, side)
    assert [count for _, count in listed(clinic.admin)] == [3]


def test_a_name_is_kept_and_a_stale_or_empty_one_refused(clinic):
    take(clinic, "a")
    assert clinic.admin.patch("/cameras/1", json={"name": " Van 2 "}).json()["name"] == "Van 2"
    assert clinic.admin.patch("/cameras/1", json={"name": "Van 3", "was": {"name": "Van 1"}}).status_code == 409
    assert clinic.admin.patch("/cameras/1", json={"name": " "}).is_client_error
    assert listed(clinic.admin) == [("Van 2", 1)]


def test_a_merge_takes_the_photographs_the_marks_and_all_that_come_later(clinic, backend):
    for name, site in (("a", "North"), ("b", "South"), ("c", "East")):
        take(clinic, name, site=site)
    dust = Dust(patterns=[[(0.5, 0.5, 0.01)] * 3], current=[0])
    write(backend, add_profile, 1, "dust", marks_key="profiles/a", dust=dust)

    def merge(camera, into):
        return clinic.admin.post(f"/cameras/{camera}/merge", json={"into": into})

    assert (merge(1, 1).status_code, merge(1, 9).status_code) == (422, 404)
    answers = [merge(1, 2), merge(1, 2), merge(2, 1), merge(2, 3)]  # a second click, and an old tab
    assert [(one.json()["id"], one.json()["photographs"]) for one in answers] == [(2, 2), (2, 2), (2, 2), (3, 3)]
    assert answers[-1].json()["specks"] == 3
    take(clinic, "d")
    assert [count for _, count in listed(clinic.admin)] == [4]
    assert {job.camera_id for job in rows(backend, jobs)} == {3}


def test_photographs_go_with_a_batch_that_moves_and_with_an_erasure(clinic, backend):
    take(clinic, "a1", site="Nroth")
    take(clinic, "b1")
    clinic.admin.patch(f"/batches/{clinic.camp('Nroth').id}", json={"site": "North"}).raise_for_status()
    assert [(one["site"], one["photographs"]) for one in clinic.admin.get("/cameras").json()["items"]] == [("North", 2)]
    erase_patient(backend, rows(backend, patients)[-1].id)
    assert [count for _, count in listed(clinic.admin)] == [1]


def test_a_clean_cameras_picture_is_a_blank_card(clinic):
    take(clinic, "a")
    picture = Image.open(io.BytesIO(clinic.admin.get("/cameras/1/dust.png").content))
    assert picture.crop((200, 200, 800, 800)).getextrema() == (245, 245)
