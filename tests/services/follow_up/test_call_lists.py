import pytest

from tests.support.camps import Camp, read_csv
from tests.support.clinics import review, ungradable

LONG_AGO = "2020-01-01"


def calls(clinic, show):
    return clinic.admin.get("/calls", params={"show": show}).raise_for_status().json()["items"]


def end(clinic, case, outcome):
    referral = clinic.case(case)["referrals"][-1]["id"]
    clinic.admin.patch(f"/referrals/{referral}", json={"outcome": outcome}).raise_for_status()


def outcomes(clinic):
    """Of the one patient, by the lists, the dashboard and the spreadsheet."""
    counts = clinic.admin.get("/dashboard").json()["referrals"]
    [row] = read_csv(clinic.admin.get("/exports/screenings.csv").text)
    listed = [entry["outcome"] for show in ("open", "lost", "done") for entry in calls(clinic, show)]
    return [
        listed,
        [name for name, count in counts.items() for _ in range(count) if name != "withdrawn"],
        [row["outcome"]],
    ]


@pytest.mark.parametrize("outcome", ["treated", "seen", "declined", "unreachable"])
def test_an_ended_referral_stays_ended_unless_the_findings_are_worse(clinic, outcome):
    case = clinic.screen("P1")
    review(clinic.admin, case, left=3)
    end(clinic, case, outcome)
    for amendment in ({"left": 3, "note": "Had laser"}, {"right": 3}, {"left": 2}):
        review(clinic.admin, case, **amendment).raise_for_status()
        assert outcomes(clinic) == [[outcome]] * 3
    review(clinic.admin, case, left=4)
    assert outcomes(clinic) == [["open"]] * 3


@pytest.mark.portable
def test_a_patient_amended_to_recall_leaves_the_lost_list(clinic):
    case = clinic.screen("P1")
    review(clinic.admin, case, left=4)
    end(clinic, case, "unreachable")
    assert clinic.listed("/calls", show="lost") == ["P1"]
    review(clinic.admin, case)
    assert outcomes(clinic) == [[], [], [""]]


@pytest.mark.portable
def test_a_referral_that_was_never_met_is_not_shown_as_a_plain_recall(clinic):
    clinic.screen("unread", left=4, captured_on=LONG_AGO)
    for outcome in ("unreachable", "treated"):
        case = clinic.screen(outcome, captured_on=LONG_AGO)
        review(clinic.admin, case, left=4)
        end(clinic, case, outcome)
    clinic.screen("earlier", left=4, captured_on=LONG_AGO)
    clinic.screen("earlier", captured_on="2021-01-01")
    assert [(entry["patient"], entry["action"], entry["outcome"]) for entry in calls(clinic, "recall")] == [
        ("unread", "immediate", None),
        ("unreachable", "immediate", "unreachable"),
        ("treated", "recall", None),
        ("earlier", "immediate", None),
    ]


@pytest.mark.portable
def test_a_patient_whose_slip_is_outdated_is_listed_until_they_are_told(clinic):
    case, no_slip = clinic.screen("P1"), clinic.screen("P2")
    clinic.admin.get(f"/cases/{case}/slip")
    review(clinic.admin, case, left=1)
    assert calls(clinic, "changed") == []
    for read in (case, no_slip):
        review(clinic.admin, read, left=4)
    clinic.admin.get(f"/cases/{case}/slip")  # opening the new slip tells the patient nothing
    [entry] = calls(clinic, "changed")
    assert (entry["patient"], entry["earlier_advice"], entry["advice"]) == ("P1", "recall", "immediate")
    assert "They were told: recall" in clinic.admin.get("http://localhost/calls?show=changed").text

    assert clinic.admin.post(f"/cases/{case}/told", json={"advice": "routine"}).status_code == 409
    assert clinic.admin.post(f"/cases/{case}/told", json={"advice": "immediate"}).status_code == 204
    assert calls(clinic, "changed") == []
    review(clinic.admin, case, left=2)
    assert calls(clinic, "changed")[0]["earlier_advice"] == "immediate"


def test_a_letter_is_outdated_by_its_findings_too(clinic):
    case = clinic.screen("P1")
    review(clinic.admin, case, left=4)
    clinic.admin.get(f"/cases/{case}/letter")
    review(clinic.admin, case, right=4)
    assert clinic.listed("/calls", show="changed") == ["P1"]


def test_the_slip_after_a_retake_replaces_the_one_that_asked_for_it(clinic):
    case = clinic.screen("P1", left=ungradable())
    clinic.admin.get(f"/cases/{case}/slip")
    clinic.photograph("P1_left_2.jpg", 0)
    assert clinic.listed("/calls", show="changed") == ["P1"]
    clinic.admin.get(f"/cases/{case}/slip")
    assert calls(clinic, "changed") == []


@pytest.mark.portable
def test_a_patient_who_was_in_the_register_but_not_photographed_is_still_due_for_recall(clinic):
    screened = clinic.screen("P1", captured_on=LONG_AGO)
    row = {"details": {"patient": "P1", "captured_on": "2022-01-01"}}
    clinic.admin.post(f"/batches/{Camp(clinic.admin, site='North').id}/rows", json={"rows": [row]}).raise_for_status()
    assert len(clinic.listed(search="P1")) == 2
    assert [entry["id"] for entry in calls(clinic, "recall")] == [screened]


@pytest.mark.portable
@pytest.mark.parametrize(("amended_to", "status", "listed"), [(2, 200, ["routine"]), (0, 409, [])])
def test_a_referral_that_is_opened_again_follows_an_amendment_made_meanwhile(clinic, amended_to, status, listed):
    case = clinic.screen("P1")
    review(clinic.admin, case, left=4)
    end(clinic, case, "treated")
    review(clinic.admin, case, left=amended_to)
    assert clinic.admin.patch("/referrals/1", json={"outcome": "open"}).status_code == status
    assert [
        referral["action"] for referral in clinic.case(case)["referrals"] if referral["outcome"] == "open"
    ] == listed
