"""What a hospital's system needs to find in the bundle, and whether validators accept it."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from fhir.resources.R4B.bundle import Bundle

from retinaq.services.operations.erasure import erase_patient
from tests.support import dicom_peers
from tests.support.clinics import graded, pictures, review, ungradable
from tests.support.jobs import finish_job

VALIDATORS = Path(sys.prefix, "node_modules")  # .ci/run installs them
VALIDATE = Path(dicom_peers.__file__).with_name("validate_fhir.cjs")
NHS = "https://fhir.nhs.uk/Id/nhs-number"


def resources(clinic, kind):
    entries = clinic.admin.get("/exports/fhir.json").json()["entry"]
    return [entry["resource"] for entry in entries if entry["resource"]["resourceType"] == kind]


@pytest.fixture
def case(clinic):
    """From a camera, with a programme-wide ID and another finding."""
    for eye in "LR":
        data = dicom_peers.instance("H1", eye, OtherPatientIDs="943 476 5919", PatientBirthDate="19600203")
        [job] = clinic.camp().post({"file": (f"{eye}.dcm", data)}).json()["jobs"]
        finish_job(clinic.backend, job["id"], graded(2), pictures())
    review(clinic.admin, 1, left=2, other_findings=["cataract"], note="Dense on the left").raise_for_status()
    return 1


def test_a_report_names_its_order_its_study_its_method_and_other_findings(clinic, case):
    [report] = resources(clinic, "DiagnosticReport")
    assert [order["identifier"]["value"] for order in report["basedOn"]] == ["A-H1"]
    assert [study["identifier"] for study in report["imagingStudy"]] == [
        {"system": "urn:dicom:uid", "value": f"urn:oid:{dicom_peers.study_of('H1')}"}
    ]
    assert [other["coding"][0]["code"] for other in report["conclusionCode"]] == ["finding_cataract"]
    assert "Other findings: cataract; Dense on the left." in report["conclusion"]
    assert [eye["method"]["coding"][0]["code"] for eye in resources(clinic, "Observation")] == ["20067007"] * 2

    clinic.admin.patch(f"/episodes/{case}/patient", json={"patient": "H7"}).raise_for_status()
    assert not {"basedOn", "imagingStudy"} & set(resources(clinic, "DiagnosticReport")[0])


def test_identifiers_stand_in_the_hospitals_systems_unless_they_are_in_doubt(clinic, case):
    def identifiers():
        return [[(one["system"], one["value"]) for one in p["identifier"]] for p in resources(clinic, "Patient")]

    assert [(system[:9], value) for system, value in identifiers()[0]] == [
        ("urn:uuid:", "H1"),
        ("urn:uuid:", "9434765919"),
    ]
    assert clinic.admin.patch("/sites/1", json={"identifier_system": "our MRN"}).status_code == 422
    clinic.admin.patch("/sites/1", json={"identifier_system": "urn:oid:1.2.3"}).raise_for_status()
    clinic.rules(programme_id_system=NHS)
    assert identifiers() == [[("urn:oid:1.2.3", "H1"), (NHS, "9434765919")]]

    clinic.screen("H1", name="Someone Else")
    clinic.screen("S1", name="A Third", site="South", programme_id="9434765919")
    known, namesake, third = identifiers()
    assert known == [("urn:oid:1.2.3", "H1")]
    assert [system[:9] for system, _ in namesake + third] == ["urn:uuid:"] * 2


def test_validators_accept_both_bundles_and_refuse_spoiled_ones(clinic, case):
    if not (VALIDATORS / "fhir").exists() and not os.environ.get("CI"):
        pytest.skip("the validators are not installed: see .ci/run")
    clinic.screen("P2", left=ungradable(), name="Meera", phone="123456", birth_year=1960, sex="female")
    clinic.photograph("one eye.jpg", graded(3, other_disease="glaucoma"), patient="P3", eye="left")
    clinic.screen("P4")
    erase_patient(clinic.backend, 4)
    good = [clinic.admin.get("/exports/fhir.json").json(), clinic.admin.get("/exports/changes").json()["fhir"]]
    assert {entry["request"]["method"] for entry in good[1]["entry"]} == {"PUT", "DELETE"}
    for bundle in good:
        Bundle.model_validate(bundle)

    faults = [
        {"status": "done"},
        {"code": None},
        {"issued": "2027-01-02"},
        {"dataAbsentReason": {"text": "none"}},
        {"eye": 1},
    ]
    spoiled = [copy.deepcopy(good[0]) for _ in faults]
    for bundle, fault in zip(spoiled, faults, strict=True):
        eye = bundle["entry"][1]
        eye["resource"] = {name: value for name, value in (eye["resource"] | fault).items() if value}
    environment = os.environ | {"NODE_PATH": str(VALIDATORS)}
    said = subprocess.check_output(["node", VALIDATE], input=json.dumps(good + spoiled), env=environment, text=True)
    errors = json.loads(said)
    assert errors[:2] == [[], []]
    assert all(errors[2:]), errors
