"""Patients who have died, moved or opted out, and those with a recall interval of their own."""

from datetime import timedelta

import pytest
from dateutil.relativedelta import relativedelta

from retinaq.services.operations.backup import back_up, restore
from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.clinic import patient_marks
from retinaq.shared.database.columns import now
from tests.support.camps import read_csv
from tests.support.clinics import review
from tests.support.jobs import rows

NUMBER = "9434765919"


def ago(days):
    return now().date() - timedelta(days=days)


def mark(api, case, status, **fields):
    return api.put(f"/cases/{case}/status", json={"status": status, **fields})


def set_recall(clinic, case, months):
    return clinic.admin.put(f"/cases/{case}/recall", json={"months": months}).raise_for_status().json()


def due(clinic):
    return clinic.listed("/calls", show="recall")


def standing(clinic, case):
    shown = clinic.case(case)
    return shown["patient_status"], [referral["outcome"] for referral in shown["referrals"]]


def referred(clinic, patient="P1", **details):
    case = clinic.screen(patient, left=4, **details)
    review(clinic.admin, case, left=4).raise_for_status()
    return case


@pytest.mark.portable
@pytest.mark.parametrize(("status", "outcome"), [("moved", "open"), ("opted_out", "open"), ("dead", "died")])
def test_a_mark_ends_recall_only_death_ends_a_referral_and_each_can_be_taken_back(clinic, status, outcome):
    cases = [referred(clinic), clinic.screen("P2", captured_on=ago(400))]
    for case in (*cases, *cases):
        mark(clinic.admin, case, status, was={"status": "active"}).raise_for_status()
    assert (standing(clinic, cases[0]), due(clinic)) == ((status, [outcome]), [])
    assert (clinic.listed("/calls", show="left"), len(clinic.case(cases[0])["marks"])) == (["P2", "P1"], 1)
    assert clinic.listed("/calls") == ["P1"] * (outcome == "open")
    assert {row["patient_status"] for row in read_csv(clinic.admin.get("/exports/screenings.csv").text)} == {status}
    for page in ("calls?show=left", f"cases/{cases[0]}"):
        assert f"marked {status.replace('_', ' ')}" in clinic.admin.get(f"http://localhost/{page}").text
    assert mark(clinic.admin, cases[0], "active", was={"status": "something else"}).status_code == 409
    for case in cases:
        mark(clinic.admin, case, "active").raise_for_status()
    assert (standing(clinic, cases[0]), due(clinic)) == (("active", ["open"]), ["P2"])


def test_a_mark_takes_nobody_off_the_worklist_and_ends_no_later_referral(clinic):
    case = clinic.screen("P1", left=4)
    mark(clinic.admin, case, "dead").raise_for_status()
    assert clinic.listed(tier="urgent") == ["P1"]
    review(clinic.admin, case, left=4).raise_for_status()
    assert standing(clinic, case) == ("dead", ["open"])
    mark(clinic.admin, case, "dead").raise_for_status()
    assert standing(clinic, case) == ("dead", ["died"])


@pytest.mark.portable
@pytest.mark.parametrize("days", [0, 400])
@pytest.mark.parametrize("status", ["dead", "moved"])
def test_a_patient_who_turns_up_after_all_is_followed_again(clinic, status, days):
    case = referred(clinic, captured_on=ago(days))
    mark(clinic.admin, case, status).raise_for_status()
    clinic.photograph("from an old card.jpg", 0, patient="P1", eye="left", captured_on=ago(days + 1))
    assert standing(clinic, case)[0] == status
    again = clinic.photograph("again.jpg", 0, patient="P1", eye="left")
    assert (standing(clinic, case), clinic.listed("/calls")) == (("active", ["open"]), ["P1"])
    doubts = [problem["kind"] for problem in clinic.camp().problems()]
    assert ("marked_dead" in doubts) == clinic.camp().visits()["P1"]["identity_in_doubt"] == (status == "dead")

    clinic.admin.patch(f"/jobs/{again['id']}", json={"patient": "P2"}).raise_for_status()  # it was someone else
    assert standing(clinic, case) == (status, ["open"])


def test_saying_that_they_are_alive_ends_the_doubt(clinic):
    mark(clinic.admin, clinic.screen("P1", captured_on=ago(400)), "dead").raise_for_status()
    case = clinic.screen("P1")
    assert "They are alive" in clinic.admin.get(f"http://localhost/cases/{case}/follow-up").text
    assert mark(clinic.admin, case, "active").json()["death_in_doubt"] is False
    assert clinic.camp().problems() == []


def test_a_mark_stays_with_its_patient_through_a_move_a_manifest_a_corrected_id_and_an_undo(clinic):
    case = clinic.screen("P1", captured_on=ago(400))
    other = clinic.screen("P2", captured_on=ago(800))
    mark(clinic.admin, case, "dead").raise_for_status()
    renamed = clinic.admin.patch(f"/episodes/{case}/patient", json={"patient": "P2"}).json()
    assert (standing(clinic, other)[0], due(clinic)) == ("dead", [])
    clinic.admin.post(f"/corrections/{renamed['correction']}/undo").raise_for_status()
    assert (standing(clinic, case)[0], standing(clinic, other)[0], due(clinic)) == ("dead", "active", ["P2"])
    files = [photograph["file"] for photograph in clinic.case(case)["photographs"]]
    clinic.camp().apply("file,patient\n" + "".join(f"{file},P2\n" for file in files))
    assert (clinic.case(case)["patient"], standing(clinic, other)[0], due(clinic)) == ("P1", "active", ["P2"])


@pytest.mark.parametrize(("status", "still_due"), [("dead", []), ("opted_out", []), ("moved", ["S1"])])
def test_death_and_opting_out_follow_the_programme_wide_id_and_moving_does_not(clinic, status, still_due):
    here = clinic.screen("N1", programme_id=NUMBER, captured_on=ago(800))
    there = clinic.screen("S1", site="South", programme_id=NUMBER, captured_on=ago(400))
    mark(clinic.admin, here, status).raise_for_status()
    assert due(clinic) == still_due
    clinic.admin.put(f"/cases/{there}/programme-id", json={"programme_id": None}).raise_for_status()
    assert due(clinic) == ["S1"]


def test_a_death_ends_referrals_only_at_sites_that_its_recorder_sees(clinic):
    here = clinic.screen("N1", programme_id=NUMBER)
    there = referred(clinic, "S1", site="South", programme_id=NUMBER)
    mark(clinic.user("north", site="North"), here, "dead").raise_for_status()
    assert standing(clinic, there) == ("active", ["open"])
    mark(clinic.admin, here, "dead").raise_for_status()
    assert standing(clinic, there) == ("active", ["died"])
    mark(clinic.admin, here, "active").raise_for_status()
    assert standing(clinic, there) == ("active", ["open"])


def test_a_mark_is_in_a_backup_and_goes_with_an_erasure(clinic, new_backend, tmp_path):
    mark(clinic.admin, clinic.screen("P1"), "opted_out").raise_for_status()
    back_up(clinic.backend, tmp_path / "backup")
    with new_backend() as copy:
        restore(copy, tmp_path / "backup")
        assert rows(copy, patient_marks) == rows(clinic.backend, patient_marks) != []
    erase_patient(clinic.backend, 1)
    assert rows(clinic.backend, patient_marks) == []


@pytest.mark.portable
def test_a_short_interval_brings_recall_forward_and_holds_for_later_screenings(clinic):
    case = clinic.screen("P1", captured_on=ago(400))
    later = clinic.screen("P1", captured_on=ago(200))
    assert due(clinic) == []
    set_recall(clinic, case, 6)
    [entry] = clinic.admin.get("/calls?show=recall").json()["items"]
    assert (entry["id"], entry["due_on"], entry["overdue"]) == (later, str(ago(200) + relativedelta(months=6)), True)
    assert entry["due_on"] in clinic.admin.get(f"/cases/{later}/slip").json()["advice"]
    assert (set_recall(clinic, later, None)["recall_months"], due(clinic)) == (None, [])


@pytest.mark.portable
def test_a_long_interval_holds_only_for_a_screening_that_a_clinician_has_cleared(clinic):
    case = clinic.screen("P1", captured_on=ago(500))
    set_recall(clinic, case, 24)
    assert due(clinic) == ["P1"]
    review(clinic.admin, case).raise_for_status()
    assert (due(clinic), clinic.case(case)["next_screening_on"]) == ([], str(ago(500) + relativedelta(months=24)))
    review(clinic.admin, clinic.screen("P1", captured_on=ago(400))).raise_for_status()
    assert due(clinic) == ["P1"]
    assert clinic.admin.put(f"/cases/{case}/recall", json={"months": 0}).status_code == 422
