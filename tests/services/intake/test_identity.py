"""Two people are never merged on a guess."""

from datetime import date, timedelta

import pytest

from retinaq.shared.assessment import Assessment
from retinaq.shared.database.register import episodes, patients
from tests.support.camps import BLURRED, SEVERE, Camp, photograph
from tests.support.clinics import ungradable
from tests.support.jobs import HEALTHY, finish_job, rows
from tests.support.photograph_files import dicom, retina

TWO_CAMPS = [f"{folder}/001_{side}.jpg" for folder in ("campA", "campB") for side in ("left", "right")]


def kinds(camp):
    return [problem["kind"] for problem in camp.problems()]


def decide(camp, **decision):
    return camp.api.post(f"/patient-records/{camp.problems()[0]['patient_record']}/decision", json=decision)


@pytest.mark.portable
def test_with_no_site_two_folders_ids_are_two_people(api, clinic, backend):
    camp = Camp(api)
    for job_id, name in zip(camp.send(*TWO_CAMPS), TWO_CAMPS, strict=True):
        finish_job(backend, job_id, *[BLURRED] * name.startswith("campA"))
    camp.apply("patient,phone\n001,98765")
    assert [row.tier for row in rows(backend, episodes)] == ["ungradable", "clear"]
    [conflict] = camp.problems()
    assert all(folder in conflict["message"] for folder in ("campA", "campB"))
    api.post(f"/patient-records/{conflict['patient_record']}/decision", json={"verdict": "same"}).raise_for_status()
    camp.apply("patient,phone\n001,98765")
    assert (len(rows(backend, episodes)), camp.problems()) == (1, [])


@pytest.mark.parametrize(
    ("options", "names", "details"),
    [
        ({"site": "Madurai"}, TWO_CAMPS, {}),
        ({}, TWO_CAMPS, {"patient": "001"}),
        ({}, ["day 1/Left eye/001_left.jpg", "day 1/OD/001_right.jpg"], {}),
    ],
)
def test_a_site_a_manifest_or_a_folder_for_each_eye_makes_one_patient(api, backend, options, names, details):
    Camp(api, **options).send(*names, **details)
    assert len(rows(backend, patients)) == 1


def test_files_named_by_their_day_are_nobodys(camp):
    camp.send("007/20250301_OD.jpg", "008/20250301_OD.jpg")
    assert kinds(camp) == ["unidentified"] * 2


@pytest.mark.parametrize("young", [{"birth_year": 1992}, {"birth_date": date(1992, 5, 1)}])
def test_one_id_with_two_ages_is_a_conflict(camp, backend, young):
    camp.send("a", patient="7", birth_year=1955, phone="111")
    camp.send("b", patient="7", birth_year=1957)
    assert kinds(camp) == []
    camp.send("c", patient="7", phone="222", **young)
    assert ([row.phone for row in rows(backend, patients)], kinds(camp)) == (["111", "222"], ["identity_conflict"])


def test_a_manifest_with_two_ages_under_one_id_keeps_them_apart(camp, backend):
    camp.send("a", "b")
    camp.apply("file,patient,age,phone\na,7,71,111\nb,7,34,222")
    assert [row.phone for row in rows(backend, patients)] == ["111", "222"]
    assert kinds(camp) == ["identity_conflict", "contradiction"]


def test_a_manifest_speaks_of_the_last_content_of_a_path(camp):
    for patient in "12":
        parts = [("manifest", ("m.csv", f"file,patient\nL.jpg,{patient}")), ("file", ("L.jpg", photograph(patient)))]
        camp.post(parts).raise_for_status()
    camp.apply("file,patient,phone\nL.jpg,2,222")
    assert [job["patient"] for job in camp.get("/jobs")["items"]] == ["1", "2"]


@pytest.mark.parametrize("day", [date.today() + timedelta(days=400), date(2000, 1, 1)])
def test_an_impossible_dicom_date_gives_way_to_the_day_of_the_upload(camp, backend, day):
    camp.post([("file", ("IM1", dicom(retina(32, 32), PatientID="7", StudyDate=f"{day:%Y%m%d}")))])
    [episode], [problem] = rows(backend, episodes), camp.problems()
    assert episode.started_on == episode.created_at.date()
    assert (problem["kind"], str(day) in problem["message"]) == ("impossible_date", True)


@pytest.mark.portable
@pytest.mark.parametrize(
    ("decision", "ids"),
    [
        ({"verdict": "same"}, ["p07"]),
        ({"verdict": "different"}, ["p07", "P07"]),
        ({"verdict": "different", "patient": "P70"}, ["p07", "P70"]),
    ],
)
def test_ids_that_differ_in_case_are_asked_about(api, camp, backend, decision, ids):
    camp.send("007_L", "7_L", "p07_L")
    Camp(api, site="Madurai").send("P07_R")
    assert all(words in camp.problems()[0]["message"] for words in ("p07", "P07"))
    assert len(rows(backend, patients)) == 4
    decide(camp, **decision).raise_for_status()
    assert ([row.identifier for row in rows(backend, patients)][2:], camp.problems()) == (ids, [])


def test_a_register_that_lost_its_leading_zeros_is_asked_about(camp):
    camp.send("007_L")
    camp.apply("patient,sudden loss\n7,yes")
    assert kinds(camp) == ["identity_conflict", "row_without_file"]
    decide(camp, verdict="same").raise_for_status()
    camp.apply("patient,sudden loss\n7,yes")
    assert ({id_: visit["tier"] for id_, visit in camp.visits().items()}, kinds(camp)) == ({"007": "urgent"}, [])


def test_a_different_person_is_not_given_a_nameless_patients_id_unasked(camp, backend):
    camp.send("9_L")
    camp.send("a", patient="1", name="Asha")
    camp.send("b", patient="1", name="Ravi")
    assert decide(camp, verdict="different", patient="9").status_code == 409
    assert len(rows(backend, patients)) == 3


@pytest.mark.portable
@pytest.mark.parametrize("result", [HEALTHY, SEVERE])
def test_the_last_patients_files_under_the_next_id_clear_nobody(camp, clinic, backend, result):
    def send(patient, content):
        parts = [("file", (f"{patient}_{side}.jpg", photograph(content + side))) for side in "LR"]
        job_ids = [job["id"] for job in camp.post(parts).json()["jobs"]]
        for job_id in job_ids:
            finish_job(backend, job_id, result)
        return job_ids

    first, _ = send("1", "first"), send("2", "first")
    own, copied = camp.visits()["1"], camp.visits()["2"]
    assert ("someone else's" in own["reason"], "someone else's" in copied["reason"]) == (False, True)
    assert {"retake_left", "retake_right"} <= set(copied["steps"])
    assert copied["tier"] == ("urgent" if result.flagged else "ungradable")
    for job_id in first:  # it was the first ID that was wrong
        camp.api.patch(f"/jobs/{job_id}", json={"patient": "2"}).raise_for_status()
    assert camp.visits()["2"]["tier"] == own["tier"]


def test_a_refused_dicom_file_keeps_its_patient(camp):
    camp.post([("file", ("IM1", dicom(retina(32, 32), PatientID="7", ImageLaterality="L", NumberOfFrames=2)))])
    assert (camp.jobs()["IM1"]["status"], camp.who()["IM1"]) == ("rejected", ("7", "left"))
    assert camp.visits()["7"]["tier"] == "ungradable"


def test_a_rejected_file_that_every_patient_has_is_nobodys_copy(camp, backend):
    for patient in "12":
        [job] = camp.post([("file", (f"{patient}_L.png", photograph("logo")))]).json()["jobs"]
        finish_job(backend, job["id"], Assessment(status="rejected", reason="not a fundus"))
    assert camp.visits()["2"]["reason"] == camp.visits()["1"]["reason"]


def two_under_one_id(clinic):
    """Asha and Ravi, whose left eyes are both to be taken again."""
    for name in ("Asha", "Ravi"):
        clinic.photograph(f"{name} R", 0, patient="7", name=name, eye="right")
        clinic.photograph(f"{name} L", ungradable(), patient="7", name=name, eye="left")
    return clinic.camp()


def by_name(camp):
    return sorted((visit["name"] or "", visit["tier"]) for visit in camp.get("/patients")["items"])


def test_a_nameless_retake_under_a_shared_id_clears_neither_until_a_person_decides(clinic):
    camp = two_under_one_id(clinic)
    for file in ("7_L.jpg", "7_L_2.jpg"):
        clinic.photograph(file, 0)
    assert by_name(camp) == [("", "ungradable"), ("Asha", "ungradable"), ("Ravi", "ungradable")]
    assert "does not say whose" in camp.problems()[1]["message"]
    decide(camp, verdict="different", patient="8").raise_for_status()
    decide(camp, verdict="different", patient="8", join=True).raise_for_status()
    assert (by_name(camp), camp.problems()) == ([("Asha", "ungradable"), ("Ravi", "clear")], [])


@pytest.mark.parametrize("name", ["Asha", "Ravi"])
def test_a_row_says_whose_a_nameless_retake_is(clinic, name):
    camp = two_under_one_id(clinic)
    clinic.photograph("7_L.jpg", 0)
    camp.apply(f"file,patient,name\n7_L.jpg,7,{name}")
    assert by_name(camp) == [(one, "clear" if one == name else "ungradable") for one in ("Asha", "Ravi")]


def test_a_third_person_under_a_shared_id_is_not_given_the_nameless_retake(clinic):
    camp = two_under_one_id(clinic)
    clinic.photograph("7_L.jpg", 0)
    clinic.photograph("Meena R", 0, patient="7", name="Meena", eye="right")
    assert by_name(camp) == [(name, "ungradable") for name in ("", "Asha", "Meena", "Ravi")]


def test_a_row_that_fits_two_people_takes_nothing_from_either(camp, backend):
    camp.send("a", patient="7", name="Asha", phone="111", sudden_loss=True)
    camp.send("b", patient="7", name="Ravi", phone="222")
    camp.apply("patient,phone,sudden loss,pregnant\n7,333,no,yes")
    assert [row.phone for row in rows(backend, patients)] == ["111", "222"]
    assert by_name(camp) == [("Asha", "urgent"), ("Ravi", "refer")]


@pytest.mark.parametrize("site", [None, "Madurai"])
@pytest.mark.parametrize("paths", [("Asha/250301_OD.jpg", "Ravi/250301_OD.jpg"), ("007/01_OD.jpg", "008/01_OD.jpg")])
def test_what_may_be_a_date_or_a_counter_joins_no_two_folders(api, backend, site, paths):
    camp = Camp(api, site=site)
    camp.send(*paths)
    assert (len(rows(backend, episodes)), kinds(camp)) == (2, ["identity_conflict"])


def test_an_honest_repeat_is_nobodys_copy(api, clinic, backend):
    def send(camp, patient):
        parts = [("file", (f"{patient}_{side}.jpg", photograph(side))) for side in "LR"]
        for job in camp.post(parts).json()["jobs"]:
            finish_job(backend, job["id"])
        return camp.visits()[patient]

    first = Camp(api, site="Madurai")
    mistyped = send(first, "05")
    assert {send(camp, "05")["tier"] for camp in (first, Camp(api, site="Madurai"), Camp(api))} == {"clear"}
    renamed = Camp(api, site="Madurai")
    assert send(renamed, "50")["tier"] == "ungradable"
    api.patch(f"/episodes/{mistyped['episode']}/patient", json={"patient": "50"}).raise_for_status()
    assert (renamed.visits()["50"]["tier"], renamed.problems()) == ("clear", [])


def test_a_spelling_that_a_person_has_settled_is_not_asked_about_again(api, camp):
    camp.send("p07_L", "P07_R", name="Asha")
    decide(camp, verdict="same").raise_for_status()
    later = Camp(api, site="Madurai")
    later.send("P07_R_2")
    later.apply("patient,sudden loss\nP07,yes")
    assert ({id_: visit["tier"] for id_, visit in later.visits().items()}, kinds(later)) == ({"p07": "urgent"}, [])
    later.send("P07_L", name="Ravi")
    assert kinds(later) == ["identity_conflict"]


def test_a_copy_clears_no_eye_once_its_original_is_given_back(camp, clinic, backend):
    parts = [("file", (f"{patient}_{side}.jpg", photograph(side))) for patient in "12" for side in "LR"]
    job_ids = [job["id"] for job in camp.post(parts).json()["jobs"]]
    for job_id in job_ids:
        finish_job(backend, job_id)
    detached = [camp.api.delete(f"/jobs/{job_id}/patient").json()["correction"] for job_id in job_ids[:2]]
    assert camp.visits()["2"]["tier"] == "clear"
    camp.api.post(f"/corrections/{detached[-1]}/undo").raise_for_status()
    assert camp.visits()["2"]["tier"] == "ungradable"


def test_a_programme_wide_id_tells_two_people_under_one_id_apart(camp, backend):
    for file, number in zip("abcd", ("AB100001", "AB100002") * 2, strict=True):
        camp.send(file, patient="7", programme_id=number)
    a, b, c, d = (job["episode"] for job in camp.jobs().values())
    camp.send("e", patient="7")
    assert (a, b, len(rows(backend, patients))) == (c, d, 3)
