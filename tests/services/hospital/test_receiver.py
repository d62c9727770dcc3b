"""DCMTK's programs as the camera, and the receiver in the test's own process."""

import io
import socket
import subprocess
import threading
from contextlib import closing, contextmanager
from datetime import date, timedelta

import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE
from sqlalchemy import update

from retinaq.services.hospital import receiver
from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.runtime.backend import Backend
from tests.support.clinics import clinic, graded
from tests.support.dicom_peers import answers, dcmtk, instance, storescu, study_of
from tests.support.jobs import finish_job, rows
from tests.support.photograph_files import retina, saved

__all__ = ["clinic"]


@contextmanager
def receiving(backend):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = receiver.Receiver(backend).server(listener)
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.ae._servers.append(server)  # as its own start_server would have
            server.shutdown()
            thread.join()


class Camera:
    def __init__(self, port, folder):
        self.port, self.folder = port, folder

    def send(self, *files, options=(), **titles):
        paths = [self.folder / f"{number}.dcm" for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        return [answer for _, answer in answers(storescu(self.port, paths, *options, **titles))]

    def echo(self, title="CAMERA", called="RETINAQ"):
        command = [dcmtk("echoscu"), "-aet", title, "-aec", called, "127.0.0.1", str(self.port)]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stderr


@pytest.fixture
def camera(api, backend, tmp_path):
    assert api.post("/dicom-senders", json={"ae_title": "CAMERA", "site": "Eye clinic"}).status_code == 201
    with receiving(backend) as port:
        yield Camera(port, tmp_path)


def listed(api):
    """Every batch's jobs, the oldest first."""
    ids = sorted(batch["id"] for batch in api.get("/batches").json()["items"])
    return [job for batch in ids for job in api.get(f"/batches/{batch}/jobs").json()["items"]]


def next_day(backend):
    with backend.database.write() as connection:
        connection.execute(update(batches).values(key=batches.c.key + "x"))


def test_only_a_registered_title_is_answered(api, camera):
    assert camera.echo() == (0, "")
    assert "Calling AE Title Not Recognized" in camera.echo("camera")[1]
    assert "Called AE Title Not Recognized" in camera.echo(called="PACS")[1]
    assert camera.send(instance(), title="STRANGER") == []

    for title, address in (("NEAR", "127.0.0.0/8"), ("FAR", "127.0.0.9")):
        api.post(
            "/dicom-senders", json={"ae_title": title, "site": "Eye clinic", "address": address}
        ).raise_for_status()
    assert (camera.echo("NEAR")[0], camera.echo("FAR")[0]) == (0, 1)
    assert listed(api) == []


def test_a_sender_that_is_removed_is_refused_within_its_association(api, camera):
    entity = AE("CAMERA")
    entity.add_requested_context(uid.OphthalmicPhotography8BitImageStorage)
    association = entity.associate("127.0.0.1", camera.port, ae_title="RETINAQ")
    first = association.send_c_store(pydicom.dcmread(io.BytesIO(instance(eye="L"))))
    assert api.delete("/dicom-senders/1").status_code == 204
    second = association.send_c_store(pydicom.dcmread(io.BytesIO(instance(eye="R"))))
    association.release()
    assert (first.Status, second.Status, len(listed(api))) == (0, 0x0124, 1)


@pytest.mark.portable
def test_a_title_is_registered_once(api):
    def add(title, site="North", **more):
        return api.post("/dicom-senders", json={"ae_title": title, "site": site, **more})

    assert add(" CAM 1 ").json() == add("CAM 1", "north").json()
    assert "already stores into North" in add("CAM 1", "South").json()["message"]
    assert [site["name"] for site in api.get("/sites").json()["items"]] == ["North"]
    assert {add(title).status_code for title in ("", " ", "A" * 17, "A\\B", "Caméra")} == {422}
    assert add("CAM 2", address="the camera").status_code == 422
    assert [sender["ae_title"] for sender in api.get("/dicom-senders").json()["items"]] == ["CAM 1"]


@pytest.mark.portable
def test_two_eyes_in_two_associations_are_one_case(api, backend, camera):
    assert camera.send(instance(eye="L")) + camera.send(instance(eye="R")) == ["Success"] * 2
    [batch] = api.get("/batches").json()["items"]
    assert (batch["site"], batch["name"][:7]) == ("Eye clinic", "CAMERA ")
    assert [(job["patient"], job["eye"], job["episode"]) for job in listed(api)] == [
        ("H1", "left", 1),
        ("H1", "right", 1),
    ]
    assert {(job.study_uid, job.accession) for job in rows(backend, jobs)} == {(study_of("H1"), "A-H1")}


@pytest.mark.portable
def test_an_instance_sent_again_is_one_job_on_any_day_and_in_any_lossless_coding(api, backend, camera):
    assert camera.send(instance(), instance()) == ["Success"] * 2
    next_day(backend)
    assert camera.send(instance()) + camera.send(instance(), options=["-xi"]) == ["Success"] * 2
    assert camera.send(instance(syntax=uid.RLELossless), options=["-xr"]) == ["Success"]
    assert len(listed(api)) == len(list(backend.store.list("originals/"))) == 1


def test_a_uid_that_is_used_again_loses_no_photograph(api, camera):
    same = {"SOPInstanceUID": "1.2.3"}
    assert camera.send(instance(**same), instance(shot=1, **same)) == ["Success"] * 2
    assert api.get("/batches/1/problems").json()["items"] == []
    assert camera.send(instance(PatientID="H2", **same)) == ["Success"]
    assert [job["patient"] for job in listed(api)] == ["H1", "H1", "H2"]
    [problem] = api.get("/batches/1/problems").json()["items"]
    assert (problem["kind"], problem["job"]) == ("same_photograph", 1)


@pytest.mark.portable
@pytest.mark.parametrize(("mended", "tier"), [({"PatientID": "H2"}, "audit"), ({"PatientName": "Rao^Usha"}, "clear")])
def test_photographs_that_the_camera_gives_to_another_patient_clear_nobody_unread(clinic, camera, mended, tier):
    camera.send(instance(eye="L"), instance(eye="R"))
    for job_id in (1, 2):
        finish_job(clinic.backend, job_id, graded(0))
    assert clinic.case(1)["tier"] == "clear"
    camera.send(instance(eye="L", **mended))
    assert clinic.case(1)["tier"] == tier


@pytest.mark.parametrize(
    ("converter", "option", "syntax"),
    [
        (["dcmcjpeg", "+eb"], "-xy", uid.JPEGBaseline8Bit),
        (["dcmcjpeg", "+e1"], "-xs", uid.JPEGLosslessSV1),
        (["dcmcjpls"], "-xt", uid.JPEGLSLossless),
        (["dcmconv", "+tb"], "-xb", uid.ExplicitVRBigEndian),
        (["dcmconv", "+td"], "-xd", uid.ExplicitVRLittleEndian),  # which cannot be read here, so the sender inflates it
    ],
)
def test_a_photograph_is_kept_in_the_coding_that_the_camera_holds(backend, camera, tmp_path, converter, option, syntax):
    (tmp_path / "plain").write_bytes(instance())
    subprocess.run([dcmtk(converter[0]), *converter[1:], tmp_path / "plain", tmp_path / "coded"], check=True)
    assert camera.send((tmp_path / "coded").read_bytes(), options=[option, "+C"]) == ["Success"]
    [job] = rows(backend, jobs)
    assert pydicom.dcmread(io.BytesIO(backend.store.get(job.original_key))).file_meta.TransferSyntaxUID == syntax


def test_each_class_of_photograph_and_each_character_set_is_read(backend, camera):
    names = [
        (uid.VLPhotographicImageStorage, "ISO_IR 144", "Иванова^Анна", "Анна Иванова"),
        (uid.SecondaryCaptureImageStorage, "ISO_IR 100", "Müller^Zoë", "Zoë Müller"),
        (uid.OphthalmicPhotography8BitImageStorage, "GB18030", "王^小东", "王 小东"),
        (uid.OphthalmicPhotography8BitImageStorage, ["", "ISO 2022 IR 87"], "=山田^太郎", "山田 太郎"),
    ]
    files = [
        instance(f"H{number}", SOPClassUID=sop_class, SpecificCharacterSet=characters, PatientName=name)
        for number, (sop_class, characters, name, _) in enumerate(names)
    ]
    assert camera.send(*files, instance("", "")) == ["Success"] * 5
    assert [patient.name for patient in rows(backend, patients)] == [name for *_, name in names]
    assert rows(backend, episodes)[-1].patient_id is None


def test_what_is_not_kept_is_listed_and_never_called_a_success(api, backend, camera):
    report = instance("H9", SOPClassUID=uid.EncapsulatedPDFStorage, Modality="DOC")
    video = instance("H2", NumberOfFrames=3, jpeg=saved(retina(64, 64)))
    assert camera.send(report, video, instance(), options=["-xy"]) == [
        "Warning: ElementsDiscarded",
        "Error: CannotUnderstand",
        "Success",
    ]
    report, video, _ = listed(api)
    assert (report["status"], report["patient"]) == ("rejected", None) and "Encapsulated PDF" in report["reason"]
    assert (video["status"], video["patient"]) == ("rejected", "H2") and "3 frames" in video["reason"]
    assert "H9" not in str(rows(backend, jobs))


def test_a_photograph_under_another_class_is_kept(api, camera):
    assert camera.send(instance(SOPClassUID=uid.VLEndoscopicImageStorage)) == ["Success"]
    assert [(job["patient"], job["status"]) for job in listed(api)] == [("H1", "queued")]


def test_a_photograph_without_an_id_gets_none_from_its_uid(api, camera):
    camera.send(*(instance("", shot=shot, SOPInstanceUID=one) for shot, one in enumerate(["1.2.3.1", "1.2", "4711"])))
    assert [job["patient"] for job in listed(api)] == [None] * 3


def test_an_object_past_the_limit_is_cut_off_and_listed(api, camera, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_FILE_BYTES", 200_000)
    assert camera.send(instance(side=1024)) == []
    [job] = listed(api)
    assert "larger than the limit" in job["reason"]
    assert camera.send(instance()) == ["Success"]


@pytest.mark.parametrize("trouble", ["full disk", "store down", "database down"])
def test_what_cannot_be_made_durable_is_refused_and_can_be_sent_again(api, backend, camera, tmp_path, trouble):
    if trouble == "full disk" and not backend.settings.s3_local_dir:
        pytest.skip("only a store on this machine is measured")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        change = {
            "full disk": {"min_free_mb": 2**40},
            "store down": {"s3_url": f"http://127.0.0.1:{closed.getsockname()[1]}"},
            "database down": {"database_url": f"sqlite:///{tmp_path}/unmounted/retinaq.db"},
        }
        with closing(Backend.of(backend.settings.replace(**change[trouble]))) as troubled, receiving(troubled) as port:
            if trouble == "database down":
                assert "Rejected Transient" in Camera(port, tmp_path).echo()[1]
            else:
                assert Camera(port, tmp_path).send(instance()) == ["Refused: OutOfResources"]
    assert listed(api) == []
    assert camera.send(instance()) == ["Success"]


def test_a_withdrawn_or_moved_batch_is_followed_by_a_new_one(api, camera):
    camera.send(instance("H1"))
    api.post("/batches/1/withdrawal").raise_for_status()
    assert camera.send(instance("H1")) == ["Success"]
    api.patch("/batches/2", json={"site": "Elsewhere"}).raise_for_status()
    assert camera.send(instance("H2")) == ["Success"]
    last = api.get("/batches/3").json()
    assert (last["site"], last["total"]) == ("Eye clinic", 1)


def test_an_archive_sent_again_brings_no_erased_patient_back(api, backend, camera):
    day = f"{date.today() - timedelta(days=9):%Y%m%d}"
    old, video = instance(StudyDate=day), instance(shot=2, StudyDate=day, NumberOfFrames=3)
    camera.send(old, instance(shot=3))
    erase_patient(backend, 1)
    assert camera.send(instance(shot=3)) == ["Warning: ElementsDiscarded"]
    next_day(backend)
    assert camera.send(old, video) == ["Warning: ElementsDiscarded"] * 2
    assert rows(backend, patients) == []
    assert camera.send(instance(shot=1)) == ["Success"]
