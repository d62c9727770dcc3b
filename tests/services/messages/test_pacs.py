"""Reports to Orthanc, and to a PACS of the test's own that can misbehave."""

import io
import subprocess

import pydicom
import pytest
from pydicom import uid
from pynetdicom import build_context

from retinaq.services.messages.pacs.queueing import follow_changes
from tests.support.clinics import graded, pictures, review
from tests.support.dicom_peers import Archive, instance, study_of
from tests.support.jobs import finish_job
from tests.support.listeners import Webhook
from tests.support.orthanc import orthanc


def text_of(dataset):
    pdf = dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength]
    return " ".join(subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode().split())


def photographed(clinic, *files, site="North"):
    """The case of the last file."""
    for data in files:
        [job] = clinic.camp(site).post({"file": (f"{hash(data)}.dcm", data)}).raise_for_status().json()["jobs"]
        finish_job(clinic.backend, job["id"], graded(2), pictures())
    return clinic.admin.get(f"/jobs/{job['id']}").json()["episode"]


def decided(clinic, patient="H1", site="North", **attributes):
    case = photographed(clinic, *(instance(patient, eye, **attributes) for eye in "LR"), site=site)
    review(clinic.admin, case, left=2).raise_for_status()
    return case


@pytest.fixture
def archive():
    with Archive() as pacs:
        yield pacs


@pytest.fixture
def pacs(archive, courier):
    archive.id = courier.subscribe(archive.url, "case.report")["id"]
    return archive


def test_orthanc_files_each_version_under_the_photographs_study(clinic, courier, tmp_path):
    cyrillic = {"SpecificCharacterSet": "ISO_IR 144", "PatientName": "Иванова^Анна", "PatientSex": "F"}
    with orthanc(tmp_path) as (url, api):
        for eye in "LR":
            api.post("/instances", content=instance("H1", eye, **cyrillic)).raise_for_status()
        destination = courier.subscribe(url, "case.report")["id"]
        clinic.admin.post(f"/subscriptions/{destination}/test").raise_for_status()
        case = decided(clinic, **cyrillic)
        courier.go()
        review(clinic.admin, case, left=4).raise_for_status()
        courier.go()

        assert [(one["event"], one["state"]) for one in courier.log()] == [
            ("test", "sent"),
            *[("case.report", "sent")] * 2,
        ]
        [study] = api.get("/studies?expand").json()
        assert study["MainDicomTags"]["StudyInstanceUID"] == study_of("H1")
        stored = api.get(f"/studies/{study['ID']}/instances").json()
        files = [api.get(f"/instances/{one['ID']}/file").content for one in stored]
    kept = {one.get("SeriesDescription"): one for one in map(pydicom.dcmread, map(io.BytesIO, files))}
    first, second = kept["Eye screening report v1"], kept["Eye screening report v2, replaces v1"]
    note = kept["Rejects earlier eye screening reports"]
    assert len(files) == 5
    assert {(one.PatientID, str(one.PatientName), one.AccessionNumber) for one in kept.values()} == {
        ("H1", "Иванова^Анна", "A-H1")
    }
    assert "Анна Иванова" in text_of(first) and "Moderate non-proliferative" in text_of(first)
    assert "It replaces version 1." in text_of(second) and "Proliferative retinopathy" in text_of(second)
    assert note.ConceptNameCodeSequence[0].CodeValue == "113037"
    for [study] in (second.PredecessorDocumentsSequence, note.CurrentRequestedProcedureEvidenceSequence):
        [series] = study.ReferencedSeriesSequence
        assert [one.ReferencedSOPInstanceUID for one in series.ReferencedSOPSequence] == [first.SOPInstanceUID]


@pytest.mark.portable
def test_a_report_is_withdrawn_while_its_case_is_read_again(clinic, courier, pacs):
    case = decided(clinic)
    courier.go()
    clinic.rules(recall_months=6)
    clinic.admin.patch("/referrals/1", json={"outcome": "declined"}).raise_for_status()
    courier.go()
    assert len(courier.log()) == 1

    [job] = clinic.camp().post({"file": ("again.dcm", instance(shot=1))}).json()["jobs"]
    finish_job(clinic.backend, job["id"], graded(4), pictures())
    courier.go()
    review(clinic.admin, case, left=4).raise_for_status()
    courier.go()
    assert pacs.titles() == [("H1", "v1"), ("H1", "v1 WITHDRAWN"), ("H1", "v3, replaces v2")]
    assert "Do not act on version 1" in text_of(pacs.received[1])


def test_a_report_is_withdrawn_if_the_next_cannot_be_written(clinic, courier, pacs):
    if subprocess.check_output(["fc-list", ":charset=16a70"]):
        pytest.skip("this machine has a font even for Tangsa")
    case = decided(clinic)
    courier.go()
    review(clinic.admin, case, left=4, note="\U00016a70").raise_for_status()
    courier.go()
    courier.go()
    assert pacs.titles() == [("H1", "v1"), ("H1", "v1 WITHDRAWN")]
    assert courier.log()[-1]["state"] == "waiting" and "no font for Tangsa" in courier.log()[-1]["note"]


def test_a_patients_own_recall_date_makes_a_new_version(clinic, courier, pacs):
    case = decided(clinic)
    review(clinic.admin, case, left=1, note="Only microaneurysms").raise_for_status()
    courier.go()
    clinic.admin.put(f"/cases/{case}/recall", json={"months": 6}).raise_for_status()
    courier.go()
    assert pacs.titles() == [("H1", "v1"), ("H1", "v2, replaces v1")]


def test_a_report_never_goes_into_a_study_under_another_id(clinic, courier, pacs):
    case = decided(clinic)
    courier.go()
    clinic.admin.patch(f"/episodes/{case}/patient", json={"patient": "H7"}).raise_for_status()
    courier.go()
    assert pacs.titles() == [("H1", "v1"), ("H1", "v1 WITHDRAWN")]
    assert "H7" not in text_of(pacs.received[1]) + str(pacs.received[1])

    clinic.admin.post("/corrections/1/undo").raise_for_status()
    courier.go()
    assert pacs.titles()[2:] == [("H1", "v3, replaces v2")]


def test_the_report_of_a_merged_case_is_withdrawn(clinic, courier, pacs):
    mistaken, _ = decided(clinic, "H1"), decided(clinic, "H2")
    courier.go()
    clinic.admin.patch(f"/episodes/{mistaken}/patient", json={"patient": "H2"}).raise_for_status()
    courier.go()
    assert ("H1", "v1 WITHDRAWN") in pacs.titles()[2:]


def test_only_a_clinicians_decision_on_a_known_patient_of_its_site_is_sent(clinic, courier, archive):
    before = decided(clinic, "H0")
    courier.subscribe(archive.url, "case.report", site_id=clinic.site_id("North"))
    unread = photographed(clinic, instance("H1"))
    namesake = decided(clinic, "H1", PatientName="Other^Person", shot=1, StudyInstanceUID="1.2.3")
    elsewhere, jpeg = decided(clinic, "H2", site="South"), clinic.screen("H3", left=2)
    review(clinic.admin, jpeg, left=2).raise_for_status()
    courier.go()
    assert archive.received == courier.log() == []

    for case, why in ((unread, "waits for a"), (namesake, "who the patient"), (elsewhere, "no PACS"), (jpeg, "DICOM")):
        assert why in clinic.admin.post(f"/cases/{case}/pacs").json()["message"]
    for _ in range(2):
        assert "queued" in clinic.admin.post(f"/cases/{before}/pacs").json()["summary"]
    courier.go()
    assert archive.titles() == [("H0", "v1")] and len(courier.log()) == 1
    assert "already" in clinic.admin.post(f"/cases/{before}/pacs").json()["summary"]


def test_each_study_of_a_case_gets_the_report_though_its_header_is_not_valid(clinic, courier, pacs):
    odd = {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyTime": "25:61"}
    case = photographed(
        clinic, instance(eye="L", StudyInstanceUID="1.1", **odd), instance(eye="R", StudyInstanceUID="1.2")
    )
    pacs.server.contexts = [*pacs.server.contexts, build_context(uid.KeyObjectSelectionDocumentStorage)]
    for grade in (2, 3):
        review(clinic.admin, case, left=grade).raise_for_status()
        courier.go()
    assert [(one.StudyInstanceUID, one.Modality) for one in pacs.received] == [
        *[("1.1", "DOC"), ("1.2", "DOC")],
        *[("1.1", "DOC"), ("1.1", "KO"), ("1.2", "DOC"), ("1.2", "KO")],
    ]


def test_a_report_that_may_have_arrived_is_sent_under_its_uid_again_or_replaced(clinic, courier, pacs):
    case, pacs.status = decided(clinic), 0xA700
    courier.go()
    courier.go()
    assert [(one["state"], one["note"]) for one in courier.log()] == [("waiting", "It answered with the status A700.")]
    assert pacs.received[0].SOPInstanceUID == pacs.received[1].SOPInstanceUID

    review(clinic.admin, case, left=4).raise_for_status()
    pacs.status = 0
    courier.go()
    assert pacs.titles()[2:] == [("H1", "v2, replaces v1")]


def test_a_decision_that_changes_while_its_report_is_on_its_way_is_followed(clinic, courier, pacs):
    case = decided(clinic)

    def amend():
        review(clinic.admin, case, left=4).raise_for_status()
        follow_changes(courier.database)

    pacs.meanwhile = amend
    courier.go()
    assert pacs.titles() == [("H1", "v1"), ("H1", "v2, replaces v1")]


def test_a_pacs_that_is_added_again_at_a_new_address_catches_up(clinic, courier, pacs):
    case = decided(clinic)
    courier.go()
    clinic.admin.delete(f"/subscriptions/{pacs.id}").raise_for_status()
    review(clinic.admin, case, left=4).raise_for_status()
    with Webhook() as down:
        wrong = courier.subscribe(f"PACS@127.0.0.1:{down.port}", "case.report")["id"]
        courier.go()
    assert courier.log()[-1]["note"] == "It could not be reached."
    clinic.admin.delete(f"/subscriptions/{wrong}").raise_for_status()
    courier.subscribe(pacs.url, "case.report")
    courier.go()
    assert pacs.titles() == [("H1", "v1"), ("H1", "v2, replaces v1")]


def test_a_wrong_address_is_named(clinic, courier, pacs):
    def add(url, event="case.report", **more):
        return clinic.admin.post("/subscriptions", json={"url": url, "events": [event], **more}).status_code

    bad = ("127.0.0.1:104", "dicom://PACS@127.0.0.1", "dicom://PACS@127.0.0.1:99999", "http://127.0.0.1:1/")
    assert {*map(add, bad), add(pacs.url, "case.urgent")} == {422}
    assert add(pacs.url, site_id=clinic.site_id("North")) == 409
    wrong = courier.subscribe(pacs.url.replace("PACS", "OTHER"), "case.report")["id"]
    clinic.admin.post(f"/subscriptions/{wrong}/test")
    courier.go()
    assert "Check its AE title" in courier.log()[0]["note"]
