import io
import zipfile

import pytest
from fhir.resources.R4B.bundle import Bundle
from sklearn.metrics import cohen_kappa_score

from retinaq.workers.labels import read_sets
from tests.support.camps import photograph, read_csv
from tests.support.clinics import review, ungradable


def test_the_spreadsheet_holds_both_opinions_and_runs_no_formula(clinic):
    review(clinic.user("asha"), clinic.screen("007", left=4, name="=1+1"), left=2, note="@home")
    clinic.screen("P2", left=ungradable(), name="आशा")
    read, unread = read_csv(clinic.admin.get("/exports/screenings.csv").content.decode("utf-8-sig"))
    assert read | {"patient": "007", "name": "'=1+1", "note": "'@home", "reader": "Dr Asha"} == read
    assert read | {"left_grade": "2", "model_left_grade": "4", "action": "routine", "outcome": "open"} == read
    assert unread | {"name": "आशा", "left_grade": "", "reader": "automated, not read by a clinician"} == unread


def test_training_reads_the_export_of_reviewed_grades(clinic, tmp_path):
    case = clinic.screen("P1", left=4, right=ungradable())
    clinic.photograph("P1_left_2.jpg", ungradable())
    review(clinic.admin, case, left={"grade": 2, "dme": 1}, right={"gradability": "ungradable"})
    clinic.screen("unread", left=3)
    with zipfile.ZipFile(io.BytesIO(clinic.admin.get("/exports/training.zip").content)) as archive:
        archive.extractall(tmp_path)
    right, left = read_sets([tmp_path])
    assert (left.eye, left.grade, left.dme, left.gradable) == ("left", 2, 1, True)
    assert (right.eye, right.grade, right.dme, right.gradable) == ("right", None, None, False)
    assert left.group == right.group
    assert left.path.read_bytes() == photograph(clinic.case(case)["photographs"][0]["file"])
    assert "P1" not in (tmp_path / "labels.csv").read_text()


def test_the_fhir_bundle_validates_and_codes_each_eye(clinic):
    assert Bundle.model_validate_json(clinic.admin.get("/exports/fhir.json").content).entry is None
    review(clinic.admin, clinic.screen("P1", sex="female", captured_on="2023-01-01"), left=4, right=1)
    clinic.screen("P1", left=2, right=3)
    clinic.screen("P2", left=ungradable(), name="Meera", phone="123456", birth_date="1960-02-03")
    clinic.photograph("nobody.jpg", 4)

    bundle = Bundle.model_validate_json(clinic.admin.get("/exports/fhir.json").content)
    resources = {entry.fullUrl: entry.resource for entry in bundle.entry}
    assert len(resources) == len(bundle.entry) == 2 + 3 * 3
    reports = [resource for resource in resources.values() if resource.get_resource_type() == "DiagnosticReport"]
    assert [report.status for report in reports] == ["final", "preliminary", "preliminary"]
    assert [resources[report.subject.reference].identifier[0].value for report in reports] == ["P1", "P1", "P2"]

    def codes(eye):
        return [coding.code for coding in eye.code.coding + (eye.valueCodeableConcept or eye.dataAbsentReason).coding]

    assert [codes(resources[result.reference]) for report in reports for result in report.result] == [
        ["71491-5", "LA18644-7", "312903003"],
        ["71490-7", "LA18648-8", "59276001"],
        ["71491-5", "LA18646-2", "312905005"],
        ["71490-7", "LA18645-4", "312904009"],
        ["71491-5", "LA18643-9"],
        ["71490-7", "unknown"],
    ]


@pytest.mark.portable
def test_the_dashboard_counts_what_happened(clinic):
    pairs = [(4, 3), (2, 2), (2, 0), (0, 2)]
    for number, (model, read) in enumerate(pairs):
        review(clinic.admin, clinic.screen(f"P{number}", left=model), left=read)
    clinic.screen("dark", left=ungradable(), site="South")

    figures = clinic.admin.get("/dashboard").json()
    assert (figures["grades"], figures["without_grade"]) == ([1, 0, 2, 1, 0], 1)
    assert [(row["site"], row["photographs"], row["ungradable"]) for row in figures["quality"]] == [
        ("South", 2, 1),
        ("North", 8, 0),
    ]
    assert [backlog["waiting"] for backlog in figures["backlog"].values() if backlog["waiting"]] == [1]
    assert {tier: time["read"] for tier, time in figures["time_to_review"].items()} == {
        "urgent": 1,
        "refer": 2,
        "clear": 1,
    }
    agreement = figures["agreement"]
    expected = cohen_kappa_score(*zip(*pairs, *[(0, 0)] * 4, strict=True), labels=range(5), weights="quadratic")
    assert agreement["kappa"] == pytest.approx(expected)
    assert (agreement["both_refer"], agreement["only_model_refers"], agreement["only_clinician_refers"]) == (2, 1, 1)
    assert figures["referrals"]["open"] == 3


@pytest.mark.parametrize("path", ["/exports/screenings.csv", "/exports/fhir.json", "/dashboard", "/calls"])
def test_an_export_or_figure_can_be_limited_to_one_site(clinic, path):
    review(clinic.admin, clinic.screen("northerner", left=2), left=2)
    whole, south = (clinic.admin.get(path, params={"site": site}).text for site in ("", clinic.site_id("South")))
    assert "orth" in whole
    assert "orth" not in south


def exported(clinic):
    return {
        row["patient"]: row for row in read_csv(clinic.admin.get("/exports/screenings.csv").content.decode("utf-8-sig"))
    }


def resources(clinic, kind):
    bundle = clinic.admin.get("/exports/fhir.json")
    Bundle.model_validate_json(bundle.content)
    return [entry["resource"] for entry in bundle.json()["entry"] if entry["resource"]["resourceType"] == kind]


def test_a_patient_given_by_age_keeps_their_birth_year(clinic):
    clinic.screen("P1", birth_year=1958)
    assert (exported(clinic)["P1"]["birth_year"], resources(clinic, "Patient")[0]["birthDate"]) == ("1958", "1958")


def test_a_missing_eye_is_not_called_ungradable(clinic):
    case = clinic.photograph("P1_right.jpg", ungradable())["episode"]
    assert [exported(clinic)["P1"][f"{side}_gradability"] for side in ("right", "left")] == ["ungradable", "missing"]
    assert [eye["dataAbsentReason"]["coding"][0]["code"] for eye in resources(clinic, "Observation")] == [
        "unknown",
        "not-performed",
    ]
    assert clinic.admin.get(f"/cases/{case}/slip").json()["eyes"][1]["findings"] == ["Not photographed"]


def test_a_normal_patient_drawn_for_audit_is_not_called_not_cleared(clinic):
    clinic.rules(audit_percent=100)
    clinic.screen("P1")
    assert resources(clinic, "DiagnosticReport")[0]["conclusion"].startswith("No referable retinopathy found")


@pytest.mark.portable
def test_the_registers_other_columns_are_on_the_case_and_in_the_spreadsheet(clinic):
    case = clinic.screen("P1", notes={"Village": "=Melur", "Note": "comes by bus"})
    clinic.screen("P2", notes={"HbA1c": "9.1"})
    rows = exported(clinic).values()
    assert [(row["Village"], row["HbA1c"], row["Note (register)"]) for row in rows] == [
        ("'=Melur", "", "comes by bus"),
        ("", "9.1", ""),
    ]
    assert "=Melur" in clinic.admin.get(f"http://localhost/cases/{case}").text


def test_the_dashboard_counts_a_reopened_case_once(clinic):
    case = clinic.screen("P1", left=2)
    review(clinic.admin, case, left=2)
    clinic.photograph("P1_left_2.jpg", 2)
    review(clinic.admin, case, left=2)
    figures = clinic.admin.get("/dashboard").json()
    assert (figures["screenings"], figures["time_to_review"]["refer"]["read"], figures["referrals"]["open"]) == (
        1,
        1,
        1,
    )


@pytest.mark.portable
def test_the_dashboard_counts_photographs_within_each_filter_and_the_users_sites(clinic):
    clinic.screen("P1", left=ungradable(), captured_on="2024-01-01")
    clinic.screen("P2")
    clinic.screen("P3", site="South", right=None)
    clinic.screen("P4", captured_on="2024-02-01")

    def counted(user=clinic.admin, **query):
        figures = user.get("/dashboard", params=query).raise_for_status().json()
        return figures["screenings"], [
            (one["site"], one["photographs"], one["ungradable"]) for one in figures["quality"]
        ]

    assert counted() == (4, [("North", 6, 1), ("South", 1, 0)])
    assert counted(until="2024-06-01") == (2, [("North", 4, 1)])
    assert counted(until="2020-01-01") == (0, [])
    south = (1, [("South", 1, 0)])
    assert counted(site=clinic.site_id("South")) == counted(batch=clinic.camp("South").id) == south
    assert counted(clinic.user("south", site="South")) == south


def test_fhir_says_that_a_patient_has_died(clinic):
    clinic.screen("P1")
    clinic.admin.put(f"/cases/{clinic.screen('P2')}/status", json={"status": "dead"}).raise_for_status()
    resources = [entry["resource"] for entry in clinic.admin.get("/exports/fhir.json").json()["entry"]]
    assert [one.get("deceasedBoolean") for one in resources if one["resourceType"] == "Patient"] == [None, True]
