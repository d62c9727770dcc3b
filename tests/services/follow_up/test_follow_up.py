from datetime import date, timedelta

import pytest
from sqlalchemy import update

from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.columns import now
from tests.support.clinics import graded, review, ungradable

CAVEAT = "Other eye diseases are not ruled out."


def days_ago(days):
    return (now().date() - timedelta(days=days)).isoformat()


@pytest.mark.portable
def test_a_referral_stays_on_the_call_list_until_it_has_an_outcome(clinic, backend):
    for patient, grade in (("routine", 2), ("at once", 4), ("healthy", 0)):
        review(clinic.admin, clinic.screen(patient), left=grade)
    first = clinic.admin.get("/calls?limit=1").json()
    assert [first["items"][0]["patient"], *clinic.listed("/calls", cursor=first["next"])] == ["at once", "routine"]
    assert clinic.listed("/calls", show="overdue") == []
    with backend.database.write() as connection:
        connection.execute(update(referrals).where(referrals.c.action == "immediate").values(due_on=date(2020, 1, 1)))
    [late] = clinic.admin.get("/calls?show=overdue").json()["items"]

    clinic.admin.post(f"/cases/{late['id']}/calls", json={"note": "No answer"}).raise_for_status()
    assert clinic.admin.get("/calls").json()["items"][0]["calls"][0]["note"] == "No answer"
    for outcome, shown in (("unreachable", "lost"), ("open", "overdue"), ("treated", "done")):
        clinic.admin.patch(f"/referrals/{late['referral_id']}", json={"outcome": outcome}).raise_for_status()
        assert clinic.listed("/calls", show=shown) == ["at once"]
    assert clinic.listed("/calls") == ["routine"]


@pytest.mark.portable
def test_recall_lists_those_not_screened_for_a_year(clinic):
    for patient, days in (("late", 400), ("soon", 350), ("recent", 200), ("came back", 400), ("came back", 10)):
        clinic.screen(patient, captured_on=days_ago(days))
    review(clinic.admin, clinic.screen("referred", captured_on=days_ago(400)), left=2)
    due = clinic.admin.get("/calls?show=recall").json()["items"]
    assert [(entry["patient"], entry["overdue"]) for entry in due] == [("late", True), ("soon", False)]
    cursor = clinic.admin.get("/calls?show=recall&limit=1").json()["next"]
    assert clinic.listed("/calls", show="recall", cursor=cursor) == ["soon"]


@pytest.mark.parametrize(
    ("left", "findings", "advice"),
    [
        (0, ["No diabetic retinopathy seen"], "No referral is needed now"),
        (None, ["Could not be graded"], "not complete"),
        (ungradable(), ["Could not be graded"], "not complete"),
        (graded(0, macula_visible=False, dme=None), ["Could not be graded"], "not complete"),
        (graded(0, other_disease="suspected glaucoma"), ["No diabetic retinopathy seen"], "A clinician will check"),
        (graded(0, referable=True), ["Disease that needs an eye doctor is suspected"], "See an eye doctor by"),
        (ungradable(flagged=True, referable=True), ["Severe disease is suspected", "Could not be graded"], "at once"),
        (4, ["Proliferative retinopathy"], "See an eye doctor at once"),
    ],
)
def test_an_unread_slip_says_so_and_never_reassures_wrongly(clinic, left, findings, advice):
    slip = clinic.admin.get(f"/cases/{clinic.screen('P1', left=left)}/slip").json()
    assert slip["eyes"][1]["findings"] == findings
    assert advice in slip["advice"]
    assert "automated, not read by a clinician" in slip["reader"]
    assert CAVEAT in slip["caveat"]


def test_a_letter_names_its_reader_only_for_what_they_saw(clinic):
    case = clinic.screen("P1", acuity_left=6 / 18)
    review(clinic.user("asha"), case, left=3, other_findings=["cataract"], note="New vessels?")
    letter = clinic.admin.get(f"/cases/{case}/letter").json()
    assert letter["reader"] == "Read by Dr Asha."
    assert letter["eyes"][1]["findings"] == ["Severe non-proliferative retinopathy", "Acuity 6/18"]
    assert ["Other findings", "cataract; New vessels?"] in letter["notes"]
    assert all(eye["picture"] for eye in letter["eyes"])

    clinic.photograph("P1_left_2.jpg", 0)
    reopened = clinic.admin.get(f"/cases/{case}/letter").json()
    assert "automated" in reopened["reader"]
    assert (reopened["action"], reopened["eyes"][1]["findings"][0]) == ("immediate", letter["eyes"][1]["findings"][0])


def test_a_programme_can_translate_its_letters_but_not_drop_the_reader_or_the_caveat(clinic):
    case = clinic.screen("P1", name="$reader")
    clinic.admin.put("/wordings/hi", json={"slip_text": "नमस्ते $name, $$5"}).raise_for_status()
    assert clinic.admin.get(f"/cases/{case}/slip?language=hi").json()["text"] == "नमस्ते $reader, $5"
    assert clinic.admin.get("/wordings").json()["items"] == ["en", "hi"]
    refused = {"caveat": " . ", "automated": "", "read_by": "Read", "slip_text": "$nmae", "letter_text": "5 $"}
    for field, text in refused.items():
        assert clinic.admin.put("/wordings/hi", json={field: text}).json()["message"].startswith(f"{field}: ")
    clinic.admin.delete("/wordings/hi")
    assert clinic.admin.get(f"/cases/{case}/slip?language=hi").status_code == 404
