"""What a register says of a patient reaches them, stays with them, and falls only when it is withdrawn."""

import pytest

from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.batches import warnings
from retinaq.shared.database.register import entries, episodes, patients
from tests.support.camps import Camp, photograph, zipped
from tests.support.jobs import finish_job, rows
from tests.support.photograph_files import dicom, retina

SUDDEN = "file,patient,name,sudden loss\n1_L,1,Asha,yes\n1_R,1,,"
REGISTER = "Patient ID,Name,VA (RE),Sudden loss,Village\n007,Asha,6/60,yes,Melur\n008,Ravi,6/6,no,Theni"


@pytest.fixture
def tiers(clinic):
    """Each case's patient and tier, in the order that the cases were opened."""

    def read():
        names = {row.id: row.identifier for row in rows(clinic.backend, patients)}
        return [(names.get(row.patient_id), row.tier) for row in rows(clinic.backend, episodes)]

    return read


def screen(camp, backend, *names, **details):
    job_ids = camp.send(*names, **details)
    for job_id in job_ids:
        finish_job(backend, job_id)
    return job_ids


@pytest.mark.portable
@pytest.mark.parametrize(
    "second",
    [
        "file,patient,phone\n1_L,1,98765\n1_R,1,",
        "file,patient,phone,sudden loss\n1_L,1,98765,",
        "patient,phone\n1,98765",
    ],
)
def test_a_manifest_that_is_silent_changes_nothing_else(camp, backend, tiers, second):
    screen(camp, backend, "1_L", "1_R")
    camp.apply(SUDDEN)
    camp.apply(second)
    camp.send("1_L", "1_R", patient="1")
    assert tiers() == [("1", "urgent")]
    assert [(row.name, row.phone) for row in rows(backend, patients)] == [("Asha", "98765")]


@pytest.mark.parametrize("second", [SUDDEN.replace("yes", "no"), "patient,sudden loss\n1,no"])
def test_an_explicit_no_withdraws_a_yes(camp, backend, tiers, second):
    screen(camp, backend, "1_L", "1_R")
    camp.apply(SUDDEN)
    camp.apply(second)
    assert tiers() == [("1", "clear")]


def test_a_no_with_another_photograph_or_batch_withdraws_nothing(api, camp, backend, tiers):
    screen(camp, backend, "1_L", sudden_loss=True)
    screen(camp, backend, "1_R", sudden_loss=False)
    camp.send("1_R", sudden_loss=False)
    Camp(api, site="Madurai").apply("patient,sudden loss\n1,no")
    assert tiers() == [("1", "urgent")]


def test_a_mended_date_takes_the_history_to_the_right_visit(camp, backend, tiers):
    screen(camp, backend, "1_L", "1_R", "1_R_2")
    camp.apply(SUDDEN)
    camp.apply("file,patient,date\n1_L,1,2024-03-01\n1_R,1,2024-03-01")
    assert {(str(row.started_on), row.tier) for row in rows(backend, episodes)} >= {("2024-03-01", "urgent")}


@pytest.mark.parametrize(
    ("mended", "expected"),
    [
        ("file,patient\n1_L,2\n1_R,2\n2_L,1\n2_R,1", {("1", "urgent"), ("2", "clear")}),
        ("file,patient,sudden loss\n1_L,2,yes\n1_R,2,\n2_L,1,no\n2_R,1,", {("1", "clear"), ("2", "urgent")}),
        ("file,patient,sudden loss\n1_L,2,no\n1_R,2,\n2_L,1,yes\n2_R,1,", {("1", "urgent"), ("2", "clear")}),
        ("file,patient,name,sudden loss\n1_L,11,Asha,yes\n1_R,11,,", {("11", "urgent"), ("2", "clear")}),
        ("file,patient\n1_L,11\n1_R,11", {("1", "urgent"), ("11", "clear"), ("2", "clear")}),
    ],
)
def test_history_stays_with_its_patient_when_ids_are_mended(camp, backend, tiers, mended, expected):
    screen(camp, backend, "1_L", "1_R", "2_L", "2_R")
    camp.apply(SUDDEN)
    camp.apply(mended)
    assert set(tiers()) == expected


@pytest.mark.portable
@pytest.mark.parametrize(
    "again", ["file,patient,name,sudden loss\nc,604,Ravi,yes", "patient,name,sudden loss\n604,Ravi,yes"]
)
def test_a_row_follows_a_newcomer_to_their_own_id(camp, backend, tiers, again):
    for side, known, new in (("left", "a", "c"), ("right", "b", "d")):
        screen(camp, backend, known, patient="604", name="Asha", eye=side)
        screen(camp, backend, new, patient="604", name="Ravi", eye=side)
    [conflict] = camp.problems()
    decision = {"verdict": "different", "patient": "650"}
    camp.api.post(f"/patient-records/{conflict['patient_record']}/decision", json=decision).raise_for_status()
    camp.apply(again)
    assert sorted(tiers()) == [("604", "clear"), ("650", "urgent")]


def test_a_row_whose_photograph_a_person_moved_still_reaches_its_patient(camp, backend, tiers):
    screen(camp, backend, "2_L", "2_R")
    [moved] = screen(camp, backend, "1_L")
    camp.api.patch(f"/jobs/{moved}", json={"patient": "2"}).raise_for_status()
    camp.apply("file,patient,name,sudden loss\n1_L,1,Asha,yes")
    assert tiers() == [("2", "clear"), ("1", "urgent")]
    assert any("has given that photograph to 2" in problem["message"] for problem in camp.problems())


@pytest.mark.portable
def test_a_row_with_no_photograph_is_a_case_until_one_comes(camp, clinic, backend, tiers):
    manifest = "file,patient,name,sudden loss\n1_L,1,,\n2_L,2,Asha,yes\n3_L,3,Ravi,\n,,Meena,yes"
    for _ in range(2):
        camp.post([("manifest", ("m.csv", manifest)), ("file", ("1_L", photograph(1)))]).raise_for_status()
    assert tiers()[1:] == [("2", "urgent"), ("3", "ungradable"), (None, "urgent")]
    assert set(clinic.listed(tier="urgent")) == {"2", None}
    assert [p["patient"] for p in camp.problems() if "not photographed" in p["message"]] == ["2", None, "3"]
    screen(camp, backend, "2_L", "2_R", "3_L", "3_R")
    assert tiers()[1:3] == [("2", "urgent"), ("3", "clear")]
    assert [problem for problem in camp.problems() if problem["patient"]] == []


@pytest.mark.parametrize("register_first", [True, False])
def test_a_row_for_each_patient_joins_on_the_name_or_the_dicom_id(camp, backend, register_first):
    if register_first:
        camp.apply(REGISTER)
    camp.send("007_left.jpg", "007_right.jpg")
    camp.post([("file", ("IM1", dicom(retina(32, 32), PatientID="008", StudyDate="20240301")))])
    if not register_first:
        camp.apply(REGISTER)
    assert [(row.identifier, row.name) for row in rows(backend, patients)] == [("007", "Asha"), ("008", "Ravi")]
    asha, ravi = rows(backend, episodes)
    assert (asha.tier, asha.acuity_right, asha.notes) == ("urgent", 0.1, {"Village": "Melur"})
    assert (str(ravi.started_on), ravi.notes) == ("2024-03-01", {"Village": "Theni"})
    assert [problem["kind"] for problem in camp.problems()] == ["unread_column"]


def test_a_row_is_not_given_to_a_dicom_file_of_another_name(camp, tiers):
    camp.post([("file", ("IM1", dicom(retina(32, 32), PatientID="007", PatientName="Kumar^Vijay")))])
    camp.apply("patient,name,sudden loss\n007,Asha,yes")
    assert tiers() == [("007", "ungradable"), ("007", "urgent")]
    assert camp.problems()[0]["kind"] == "identity_conflict"


@pytest.mark.parametrize(
    ("sheets", "tier", "rejected"),
    [
        ({"camp/list.csv": REGISTER}, "urgent", 0),
        ({"list.csv": REGISTER, "results.csv": "file,patient,p_referable,p_severe\n007_L,9,0,0"}, "urgent", 1),
        ({"list.csv": REGISTER, "stock.csv": "item,count\ndrops,4"}, "urgent", 1),
        ({"list.csv": REGISTER, "copy.csv": REGISTER}, "ungradable", 2),
    ],
)
def test_the_only_sheet_in_an_archive_is_its_manifest(camp, tiers, sheets, tier, rejected):
    answer = camp.post([("file", ("camp.zip", zipped({"007_L": photograph(1)} | sheets)))]).json()
    assert (tiers()[0], camp.get()["counts"]["rejected"]) == (("007", tier), rejected)
    assert any("none is read" in problem["message"] for problem in answer["problems"]) == (tier != "urgent")


def test_a_faulty_sheet_in_an_archive_is_named_and_stops_the_upload(camp):
    answer = camp.post([("file", ("camp.zip", zipped({"1_L": photograph(1), "list.csv": "patient,dob\n1,3/4/60"})))])
    assert (answer.status_code, camp.get()["total"]) == (422, 0)
    assert "list.csv" in answer.json()["message"]


@pytest.mark.portable
def test_warnings_stay_until_mended_dismissed_or_erased(camp, backend):
    camp.send("1_L", "2_L", "3_L")
    camp.apply("file,patient,sex,age\n1_L,1,?!,\n2_L,2,,old")
    sex, age, rowless = camp.problems()
    assert ("?!" in sex["message"], "old" in age["message"], rowless["kind"]) == (True, True, "file_without_row")
    camp.api.delete(f"/batches/{camp.id}/warnings/{rowless['warning']}").raise_for_status()
    camp.send("2_L", pregnant=True)
    erase_patient(backend, rows(backend, patients)[1].id)
    assert (camp.problems(), rows(backend, entries)) == ([sex], [])
    camp.apply("file,patient\n1_L,1\n3_L,3")
    assert rows(backend, warnings) == []


def test_the_camp_list_ends_with_those_not_photographed(camp):
    camp.send("1_L", "2_L")
    camp.apply("patient,sudden loss\n1,\n3,yes\n4,\n5,")
    page, seen = {"next": ""}, []
    while page["next"] is not None:
        page = camp.get(f"/patients?limit=2&cursor={page['next']}")
        seen += [(visit["patient"], "not photographed" in visit["reason"]) for visit in page["items"]]
    assert seen == [("2", False), ("1", False), ("5", True), ("4", True), ("3", True)]
    assert [visit["patient"] for visit in camp.get("/patients?tier=urgent")["items"]] == ["3"]
