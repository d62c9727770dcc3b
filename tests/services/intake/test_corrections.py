"""What becomes of readings, history and referrals when a photograph changes hands."""

import json

import pytest
from sqlalchemy import exc, select, update

from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.assessment import Assessment
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.register import patients
from retinaq.shared.database.schema import all_tables
from tests.support.clinics import graded, review, ungradable
from tests.support.jobs import finish_job, rows

NO_FUNDUS = Assessment(status="rejected", reason="not a fundus photograph")


def jobs_of(clinic, case):
    return [photograph["id"] for photograph in clinic.case(case)["photographs"]]


def move(clinic, job, patient, **query):
    return clinic.admin.patch(f"/jobs/{job}", json={"patient": patient}, params=query).raise_for_status().json()


def rename(clinic, case, patient):
    return clinic.admin.patch(f"/episodes/{case}/patient", json={"patient": patient}).raise_for_status().json()


def undo(clinic, correction):
    return clinic.admin.post(f"/corrections/{correction}/undo")


def tiers(clinic):
    return sorted(
        (entry["patient"] or "", entry["tier"]) for entry in clinic.admin.get("/worklist?state=any").json()["items"]
    )


def everything(clinic):
    """What people see of the records."""
    return [
        clinic.admin.get(path).text
        for path in ("/exports/screenings.csv", "/calls", f"/batches/{clinic.camp().id}/jobs")
    ]


def erase(clinic, identifier):
    erase_patient(clinic.backend, rows(clinic.backend, patients, patients.c.identifier == identifier)[0].id)


@pytest.mark.portable
@pytest.mark.parametrize("new_owner_was", ["unknown", "cleared", "read"])
def test_a_clinicians_finding_and_its_referral_move_with_the_photographs(clinic, new_owner_was):
    old = clinic.screen("A1")
    review(clinic.admin, old, left=4)
    due_on = clinic.case(old)["referrals"][0]["due_on"]
    if new_owner_was != "unknown":
        known = clinic.screen("B1")
    if new_owner_was == "read":
        review(clinic.admin, known)
    new = [move(clinic, job, "B1")["episode"] for job in jobs_of(clinic, old)][-1]
    assert tiers(clinic) == [("A1", "ungradable"), ("B1", "urgent")]
    assert [(entry["patient"], entry["due_on"]) for entry in clinic.admin.get("/calls").json()["items"]] == [
        ("B1", due_on)
    ]
    slip = clinic.admin.get(f"/cases/{new}/slip").json()
    assert (slip["action"], slip["eyes"][1]["findings"]) == ("immediate", ["Proliferative retinopathy"])

    erase(clinic, "A1")
    assert (tiers(clinic), clinic.listed("/calls")) == ([("B1", "urgent")], ["B1"])


@pytest.mark.parametrize("names", [("", ""), ("Asha", "Ravi")])
def test_a_finding_follows_a_manifest_that_swaps_two_ids(clinic, names):
    def send(first, second):
        table = f"file,patient,eye,name\na,{first},L,{names[0]}\nb,{first},R,\nc,{second},L,{names[1]}\nd,{second},R,"
        clinic.camp().post({"manifest": ("m.csv", table)}, "manifest").raise_for_status()

    for name in "abcd":
        clinic.photograph(name, 0)
    send(1, 2)
    review(clinic.admin, clinic.camp().jobs()["a"]["episode"], left=4)
    send(2, 1)
    assert (tiers(clinic), clinic.listed("/calls")) == ([("1", "audit"), ("2", "urgent")], ["2"])
    assert [problem["kind"] for problem in clinic.camp().problems()] == ["lowered_tier"]
    assert clinic.camp().visits()["2"]["name"] == (names[0] or None)


def test_when_one_of_an_eyes_photographs_moves_both_patients_keep_the_alarm_until_they_are_read(clinic):
    old, new = clinic.screen("A1"), clinic.screen("B1")
    second = clinic.photograph("A1_left_2.jpg", 0)["id"]
    review(clinic.admin, old, left=4)
    assert move(clinic, second, "B1")["lowered"] == []
    assert (clinic.listed(tier="urgent"), clinic.listed("/calls")) == (["A1", "B1"], ["A1", "B1"])
    assert clinic.case(new)["eyes"]["left"]["photographs"][0] == second
    review(clinic.admin, old)
    assert (clinic.listed(), clinic.listed("/calls")) == (["B1"], ["B1"])
    assert review(clinic.admin, new, left={"gradability": "ungradable"}).json()["action"] == "immediate"


def test_a_reading_that_cleared_a_photograph_does_not_clear_its_new_patient(clinic):
    old = clinic.screen("A1", left=4, right=ungradable())
    review(clinic.admin, old)
    for job in jobs_of(clinic, old):
        move(clinic, job, "B1")
    assert clinic.camp().visits()["B1"]["steps"] == ["refer_now", "retake_right", "await_reader"]


def test_a_first_read_goes_with_its_photographs_and_the_reads_begin_again(clinic):
    clinic.rules(second_read=True)
    old, (asha, ravi) = clinic.screen("A1"), map(clinic.user, ("asha", "ravi"))
    review(asha, old, left=4)
    move(clinic, jobs_of(clinic, old)[0], "B1")
    assert (tiers(clinic), clinic.listed("/calls")) == ([("A1", "ungradable"), ("B1", "urgent")], ["B1"])
    assert [review(reader, old).json()["state"] for reader in (asha, ravi)] == ["second_read", "reviewed"]


def test_a_referral_for_history_stays_with_the_patient(clinic):
    old = clinic.screen("A1", sudden_loss=True)
    review(clinic.admin, old)
    for job in jobs_of(clinic, old):
        move(clinic, job, "B1")
    assert (tiers(clinic), clinic.listed("/calls")) == ([("A1", "urgent"), ("B1", "clear")], ["A1"])


def test_an_outcome_stays_with_the_patient_who_had_it(clinic):
    old = clinic.screen("A1")
    review(clinic.admin, old, left=4)
    clinic.admin.patch("/referrals/1", json={"outcome": "seen"}).raise_for_status()
    move(clinic, jobs_of(clinic, old)[0], "B1")
    assert (clinic.listed("/calls", show="done"), clinic.listed("/calls")) == (["A1"], ["B1"])


@pytest.mark.portable
@pytest.mark.parametrize("other_read_as", [None, 0, 2])
def test_an_id_corrected_to_one_that_exists_leaves_one_urgent_episode(clinic, backend, other_read_as):
    mistyped, known = clinic.screen("05", pregnant=True), clinic.screen("50")
    review(clinic.admin, mistyped, left=4, note="New vessels")
    clinic.admin.post(f"/cases/{mistyped}/calls", json={"note": "No answer"})
    if other_read_as is not None:
        review(clinic.admin, known, left=other_read_as)
    assert rename(clinic, mistyped, "50")["episode"] == known
    assert tiers(clinic) == [("50", "urgent")]
    [entry] = clinic.admin.get("/calls").json()["items"]
    assert (entry["id"], entry["action"], entry["calls"][0]["note"]) == (known, "immediate", "No answer")
    letter = clinic.admin.get(f"/cases/{known}/letter").json()
    assert letter["eyes"][1]["findings"] == ["Proliferative retinopathy"]
    assert letter["notes"] == [["History", "pregnant"], ["Other findings", "New vessels"]]
    with pytest.raises(exc.IntegrityError), backend.database.write() as connection:
        connection.execute(update(reviews).values(note="rewritten"))


def test_an_episode_with_no_photograph_can_have_its_id_corrected(clinic):
    known = clinic.screen("50")
    clinic.camp().post({"manifest": ("m.csv", "patient,sudden loss\n05,yes")}, "manifest").raise_for_status()
    [row] = clinic.admin.get("/worklist?tier=urgent").json()["items"]
    assert row["reason"] == "sudden loss of vision; not photographed"
    assert (rename(clinic, row["id"], "50")["episode"], tiers(clinic)) == (known, [("50", "urgent")])


def test_a_referral_that_a_merge_brings_to_a_cleared_case_opens_it_again(clinic):
    known = clinic.screen("50")
    review(clinic.admin, known)
    clinic.camp().post({"manifest": ("m.csv", "patient,name\n05,Asha")}, "manifest").raise_for_status()
    [row] = clinic.admin.get("/worklist").json()["items"]
    review(clinic.admin, row["id"], left=4, note="Seen at the slit lamp")
    rename(clinic, row["id"], "50")
    assert (clinic.listed(tier="urgent"), clinic.listed("/calls")) == (["50"], ["50"])


def test_a_detached_photograph_is_an_unidentified_case_with_its_finding(clinic):
    case = clinic.screen("A1", name="Asha")
    review(clinic.admin, case, left=4)
    left = jobs_of(clinic, case)[0]
    assert clinic.admin.delete(f"/jobs/{left}/patient").json()["patient"] is None
    assert tiers(clinic) == [("", "urgent"), ("A1", "ungradable")]
    assert clinic.admin.delete(f"/jobs/{left}/patient").status_code == 409
    move(clinic, left, "B1")
    assert (tiers(clinic), clinic.listed("/calls")) == ([("A1", "ungradable"), ("B1", "urgent")], ["B1"])


@pytest.mark.portable
def test_a_preview_says_whose_record_it_goes_to_and_changes_nothing(clinic):
    job = jobs_of(clinic, clinic.screen("A1", left=4))[0]
    clinic.screen("B1", name="Ravi", sex="male", birth_year=1950)
    before = everything(clinic)
    known, new = (move(clinic, job, patient, preview=True) for patient in ("B1", "B7"))
    assert "patient B1 (Ravi, male, born 1950)" in known["summary"]
    assert "Patient A1 goes from urgent to ungradable" in known["summary"]
    assert "Nobody had the ID B7" in new["summary"]
    assert (everything(clinic), known["correction"]) == (before, None)
    assert clinic.admin.get("/audit?action=lower-tier").json()["items"] == []


def test_a_correction_that_lowers_a_tier_is_reported_and_audited(clinic):
    case = clinic.screen("A1", left=4)
    moved = move(clinic, jobs_of(clinic, case)[0], "B1")
    assert moved["lowered"] == [{"episode": case, "patient": "A1", "before": "urgent", "after": "ungradable"}]
    [entry] = clinic.admin.get("/audit?action=lower-tier").json()["items"]
    assert (entry["username"], entry["episode_id"], entry["detail"]["correction"]) == (
        "admin",
        case,
        moved["correction"],
    )


@pytest.mark.portable
@pytest.mark.parametrize(
    "call",
    [
        ("PATCH", "/jobs/1", {"patient": "50"}),
        ("PATCH", "/jobs/1", {"patient": "new", "eye": "right"}),
        ("PATCH", "/jobs/1", {"eye": "right"}),
        ("DELETE", "/jobs/1/patient", None),
        ("PATCH", "/episodes/1/patient", {"patient": "50"}),
        ("PATCH", "/episodes/1/patient", {"patient": "new"}),
        ("PATCH", "/episodes/2/patient", {"patient": "new"}),
        ("POST", "/patient-records/3/decision", {"verdict": "same-with-new-particulars"}),
        ("POST", "/patient-records/3/decision", {"verdict": "different", "patient": "new"}),
    ],
)
def test_any_correction_can_be_undone(clinic, call):
    review(clinic.admin, clinic.screen("05", phone="1", pregnant=True), left=4, note="New vessels")
    review(clinic.admin, clinic.screen("50", name="Asha"), left=2)
    clinic.photograph("newcomer.jpg", 3, patient="50", name="Usha", phone="2", sudden_loss=True)
    before = everything(clinic)
    clinic.admin.request(*call[:2], json=call[2]).raise_for_status()
    assert everything(clinic) != before
    assert undo(clinic, 1).status_code == 200
    assert everything(clinic) == before
    assert undo(clinic, 1).status_code == 409


def test_corrections_are_undone_last_first_and_not_once_the_case_is_read(clinic):
    case = clinic.screen("A1", left=4)
    before = everything(clinic)
    first, second = (move(clinic, job, "B1")["correction"] for job in jobs_of(clinic, case))
    assert [undo(clinic, correction).status_code for correction in (first, second, first)] == [409, 200, 200]
    assert everything(clinic) == before
    moved = move(clinic, jobs_of(clinic, case)[0], "B1")
    review(clinic.admin, moved["episode"], left=4)
    assert "changed since" in undo(clinic, moved["correction"]).json()["message"]


def test_whoever_got_a_slip_by_a_correction_that_was_undone_is_to_be_called(clinic):
    moved = move(clinic, jobs_of(clinic, clinic.screen("A1", left=4))[0], "B1")
    clinic.admin.get(f"/cases/{moved['episode']}/slip")
    assert undo(clinic, moved["correction"]).json()["lowered"][0]["patient"] == "B1"
    assert clinic.listed("/calls", show="changed") == ["B1"]


def test_a_side_that_a_person_confirms_is_no_longer_in_conflict(clinic):
    case = clinic.screen("A1", left=graded(0, eye="right", eye_confident=True))
    assert clinic.case(case)["reason"] == "side in conflict"
    clinic.admin.patch(f"/jobs/{jobs_of(clinic, case)[0]}", json={"eye": "left"}).raise_for_status()
    assert clinic.case(case)["tier"] == "clear"


def test_a_manifest_that_adds_a_telephone_number_moves_no_photograph_to_another_with_that_id(clinic):
    clinic.photograph("named.jpg", 0, patient="A1", name="Asha")
    sick = clinic.photograph("sick.jpg", 4, patient="A1")
    clinic.photograph("newcomer.jpg", 0, patient="A1", name="Usha")
    clinic.camp().post(
        {"manifest": ("m.csv", "file,patient,phone\nsick.jpg,A1,9876543210")}, "manifest"
    ).raise_for_status()
    assert clinic.camp().jobs()["sick.jpg"]["episode"] == sick["episode"]
    assert clinic.case(sick["episode"])["phone"] == "9876543210"


def test_the_same_person_keeps_their_newer_telephone_number(clinic):
    case = clinic.screen("A1", name="Asha", phone="111")
    clinic.photograph("later.jpg", 0, patient="A1", name="Aasha", phone="222")
    clinic.admin.post("/patient-records/2/decision", json={"verdict": "same"}).raise_for_status()
    assert (clinic.case(case)["name"], clinic.case(case)["phone"]) == ("Asha", "222")


def test_a_different_person_joins_whoever_has_their_new_id_only_when_that_is_confirmed(clinic):
    clinic.screen("A1", name="Asha")
    clinic.photograph("later.jpg", 4, patient="A1", name="Usha")
    clinic.screen("B1")
    decision = {"verdict": "different", "patient": "B1"}
    assert clinic.admin.post("/patient-records/2/decision", json=decision).status_code == 409
    clinic.admin.post("/patient-records/2/decision", json=decision | {"join": True}).raise_for_status()
    assert tiers(clinic) == [("A1", "clear"), ("B1", "urgent")]


@pytest.mark.portable
def test_a_picture_that_is_no_fundus_and_has_no_id_is_only_a_rejected_file(clinic, backend):
    job = clinic.photograph("cat.jpg", NO_FUNDUS)
    assert (job["status"], job["episode"], tiers(clinic), clinic.camp().visits()) == ("rejected", None, [], {})
    assert clinic.admin.get("/dashboard").json()["screenings"] == 0
    finish_job(backend, job["id"], graded(4))
    assert tiers(clinic) == [("", "urgent")]


def test_a_rejected_picture_that_raises_an_alarm_stays_a_case(clinic):
    alarming = NO_FUNDUS.model_copy(update={"flagged": True, "referable": True})
    clinic.photograph("montage.jpg", alarming)
    clinic.photograph("A1_left.jpg", alarming)
    assert tiers(clinic) == [("", "urgent"), ("A1", "urgent")]


def test_a_rejected_picture_that_raises_an_alarm_reopens_a_decided_case_until_it_is_read(clinic):
    review(clinic.admin, case := clinic.screen("A1")).raise_for_status()
    clinic.photograph("A1_left_2.jpg", NO_FUNDUS.model_copy(update={"flagged": True, "referable": True}))
    assert (clinic.case(case)["tier"], len(clinic.listed())) == ("urgent", 1)
    review(clinic.admin, case).raise_for_status()
    assert (clinic.case(case)["tier"], clinic.listed()) == ("clear", [])


@pytest.mark.portable
def test_an_erased_patient_leaves_nothing_on_a_photograph_that_was_moved(clinic, backend):
    table = "file,patient,name,phone\na,P77,Meera Nair,9876543210\nb,P77,Meera Nair,9876543210"
    job, _ = (clinic.photograph(name, 0)["id"] for name in "ab")
    clinic.camp().post({"manifest": ("m.csv", table)}, "manifest").raise_for_status()
    move(clinic, job, "P78")
    clinic.camp().post({"manifest": ("m.csv", table)}, "manifest").raise_for_status()
    erase(clinic, "P77")
    with backend.database.read() as connection:
        left = json.dumps(
            [connection.execute(select(table)).all() for table in all_tables().sorted_tables], default=str
        )
    assert "P78" in left
    assert not [trace for trace in ("P77", "Meera", "9876543210") if trace in left]
