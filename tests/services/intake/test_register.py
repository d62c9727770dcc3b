from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from tests.support.camps import SEVERE, Camp, photograph
from tests.support.clinics import Clinic, review
from tests.support.jobs import finish_job, rows


def correct(camp, job_id, **correction):
    return camp.api.patch(f"/jobs/{job_id}", json=correction).raise_for_status().json()


def apply(camp, manifest):
    camp.post({"manifest": ("m.csv", manifest)}, "manifest").raise_for_status()


def decide(camp, **decision):
    [conflict] = camp.problems()
    return camp.api.post(f"/patient-records/{conflict['patient_record']}/decision", json=decision)


def test_ids_merge_within_a_site_and_never_between_unnamed_batches(api, backend):
    for options in ({"site": "Madurai"}, {"site": " madurai"}, {"site": "Theni"}, {}, {}):
        Camp(api, **options).send("001_left.jpg")
    assert len(rows(backend, patients)) == len(rows(backend, episodes)) == 4


@pytest.mark.portable
def test_uploads_at_the_same_moment_enter_a_patient_once(camp, backend):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(camp.send, [f"1_left_{n // 2}.jpg" for n in range(12)]))
    assert [len(rows(backend, table)) for table in (patients, episodes, jobs)] == [1, 1, 6]


def test_an_episode_spans_thirty_days_from_its_first_photograph(camp):
    days = [date(2025, 3, 10), date(2025, 3, 1), date(2025, 3, 31), date(2025, 4, 1), date(2025, 2, 20)]
    for day in days:
        camp.send(f"{day}.jpg", patient="1", captured_on=day)
    first, earlier, last, next_visit, too_early = (job["episode"] for job in camp.jobs().values())
    assert first == earlier == last
    assert len({first, next_visit, too_early}) == 3


@pytest.mark.parametrize(
    ("history", "tier"),
    [
        ({"sudden_loss": True}, "urgent"),
        ({"pregnant": True}, "refer"),
        ({"treated_before": True}, "refer"),
        ({"acuity_left": 6 / 18}, "refer"),
    ],
)
def test_history_changes_the_tier_and_not_the_grade(camp, backend, history, tier):
    for job_id in camp.send("1_L") + camp.send("1_R", **history) + camp.send("1_R_2"):
        finish_job(backend, job_id)
    assert camp.visits()["1"]["tier"] == tier
    assert {job["result"]["grade"] for job in camp.jobs().values()} == {0}


@pytest.mark.portable
def test_triage_follows_a_correction(camp, backend):
    left, right, sick, other = camp.send("1_L", "1_R", "IMG_1.jpg", "IMG_2.jpg")
    for job_id in (left, right, other):
        finish_job(backend, job_id)
    finish_job(backend, sick, SEVERE)
    assert [problem["job"] for problem in camp.problems()] == [sick, other]
    correct(camp, sick, patient="1", eye="left")
    assert camp.visits()["1"]["tier"] == "urgent"
    correct(camp, sick, patient="2")
    correct(camp, other, patient="2", eye="right")
    assert {patient: visit["advice"] for patient, visit in camp.visits().items()} == {"1": "done", "2": "refer"}
    correct(camp, right, eye="left")
    assert camp.visits()["1"]["advice"] == "eye missing"
    assert (camp.problems(), len(rows(backend, episodes))) == ([], 2)


def test_swapping_two_patients_photographs_leaves_their_names_and_history_in_place(camp):
    asha = camp.send("a", "b", patient="1", name="Asha", sudden_loss=True)
    ravi = camp.send("c", "d", patient="2", name="Ravi")
    for job_id, patient in zip(asha + ravi, "2211", strict=True):
        correct(camp, job_id, patient=patient)
    seen = {patient: (visit["name"], visit["tier"]) for patient, visit in camp.visits().items()}
    assert seen == {"1": ("Asha", "urgent"), "2": ("Ravi", "ungradable")}


def test_a_wrong_id_is_put_right_with_its_name_and_history(camp, backend):
    camp.send("a", "b", patient="71", name="Asha", pregnant=True)
    episode = camp.visits()["71"]["episode"]
    assert camp.api.patch(f"/episodes/{episode}/patient", json={"patient": "17"}).json()["episode"] == episode
    assert [(row.identifier, row.name) for row in rows(backend, patients)] == [("17", "Asha")]
    assert camp.visits()["17"]["reason"] == "pregnant"


@pytest.mark.parametrize(("day", "tiers"), [(date(2025, 3, 1), ["urgent"]), (date(2024, 3, 1), ["audit", "urgent"])])
def test_a_clinicians_finding_follows_a_photograph_to_its_patient(app, backend, admin_token, day, tiers):
    clinic = Clinic(app, backend, admin_token)
    camp = clinic.camp()
    known = camp.send("1_L", "1_R", captured_on=date(2025, 3, 1))
    [nameless] = camp.send("IMG_1", eye="left", captured_on=day)
    for job_id in (*known, nameless):
        finish_job(backend, job_id)
    review(clinic.user("rao"), camp.jobs()["IMG_1"]["episode"], left=3).raise_for_status()
    assert rows(backend, episodes)[0].tier == "clear"
    correct(camp, nameless, patient="1")
    assert [(row.tier, row.patient_id) for row in rows(backend, episodes)] == [(tier, 1) for tier in tiers]
    assert clinic.listed("/calls") == ["1"]


@pytest.mark.portable
def test_a_mended_manifest_replaces_the_old_one_but_not_a_correction(camp, backend):
    *_, third = camp.send("a", "b", "c")
    apply(camp, "file,patient,name,sudden loss\na,1,Ahsa,yes\nb,1,Ahsa,\nc,2,,")
    assert camp.visits()["1"]["tier"] == "urgent"
    correct(camp, third, patient="3")
    apply(camp, "file,patient,name,sudden loss,eye\na,1,Asha,no,\nb,1,Asha,,\nc,2,,,L")
    assert camp.who() == {"a": ("1", None), "b": ("1", None), "c": ("3", "left")}
    assert (camp.visits()["1"]["name"], camp.visits()["1"]["tier"]) == ("Asha", "ungradable")
    assert (len(rows(backend, patients)), len(rows(backend, episodes))) == (2, 2)
    [lowered] = camp.problems()
    assert "Patient 1 goes from urgent to ungradable" in lowered["message"]
    assert [entry["detail"]["before"] for entry in camp.api.get("/audit?action=lower-tier").json()["items"]] == [
        "urgent"
    ]


def test_a_new_pattern_identifies_what_is_there(api):
    camp = Camp(api, key="k" * 16)
    camp.send("7/OS.jpg", "7/OD.jpg")
    Camp(api, key="k" * 16, pattern="{patient}/{eye}")
    assert camp.who() == {"7/OS.jpg": ("7", "left"), "7/OD.jpg": ("7", "right")}
    assert len(camp.get("/patients")["items"]) == 1


def test_the_order_and_case_of_a_name_are_no_conflict(camp):
    camp.send("a", patient="1", name="Asha Rao")
    camp.send("b", patient="1", name="RAO, Asha", sex="female")
    assert camp.problems() == []


@pytest.mark.parametrize(
    ("decision", "register"),
    [
        ({"verdict": "same"}, [("1", "Asha Rao", "female")]),
        ({"verdict": "same-with-new-particulars"}, [("1", "Usha Rao", "female")]),
        pytest.param(
            {"verdict": "different", "patient": "1b"},
            [("1", "Asha Rao", None), ("1b", "Usha Rao", "female")],
            marks=pytest.mark.portable,
        ),
    ],
)
def test_a_known_id_with_another_name_is_kept_apart_until_a_person_decides(camp, backend, decision, register):
    camp.send("a", patient="1", name="Asha Rao")
    newcomer = {"patient": "1", "name": "Usha Rao", "sex": "female"}
    finish_job(backend, camp.send("b", "c", **newcomer)[0], SEVERE)
    assert [row.tier for row in rows(backend, episodes)] == ["ungradable", "urgent"]
    assert decide(camp, verdict="different").status_code == 422
    assert decide(camp, verdict="different", patient="1").status_code == 422
    assert decide(camp, **decision).status_code == 204
    camp.send("b", "c", **newcomer)
    assert [(row.identifier, row.name, row.sex) for row in rows(backend, patients)] == register
    assert len(rows(backend, episodes)) == len(register)
    assert camp.visits()[register[-1][0]]["tier"] == "urgent"
    assert camp.problems() == []


@pytest.mark.portable
def test_the_same_photograph_under_two_patients_is_reported(api, camp):
    camp.post([("file", (name, photograph(1))) for name in ("1_L.jpg", "1_L_2.jpg")])
    Camp(api, site="Theni").post([("file", ("3_L.jpg", photograph(1)))])
    assert camp.problems() == []
    Camp(api, site="Madurai").post([("file", ("2_L.jpg", photograph(1)))])
    [problem] = camp.problems()
    assert "2 patients: 1 (1_L_2.jpg), 2 (2_L.jpg)" in problem["message"]
