"""One patient at several sites."""

from datetime import timedelta

import pytest
from pydicom import Dataset

from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import patients
from tests.support.camps import read_csv
from tests.support.clinics import review
from tests.support.jobs import rows
from tests.support.laptops import Programme
from tests.support.photograph_files import dicom, retina

NUMBER = "9434765919"
LAST_YEAR = (now() - timedelta(days=400)).date().isoformat()


def at_the_clinic(clinic, grade=0, **details):
    details = {"name": "Asha Devi", "programme_id": NUMBER, "captured_on": LAST_YEAR} | details
    case = clinic.screen("C-17", left=grade, site="Hidden Clinic", **details)
    review(clinic.admin, case, left=grade, note="Hidden note").raise_for_status()
    return case


def others(clinic, case):
    return [screening["id"] for screening in clinic.case(case)["other_screenings"]]


def doubts(clinic, site="North"):
    return [problem for problem in clinic.camp(site).problems() if problem["kind"] == "link_in_doubt"]


def set_id(api, case, number, **fields):
    return api.put(f"/cases/{case}/programme-id", json={"programme_id": number, **fields})


@pytest.mark.portable
def test_earlier_screenings_follow_it_and_an_outsider_learns_only_of_the_open_referral(clinic):
    earlier = at_the_clinic(clinic, grade=4)
    case = clinic.screen("7", name="DEVI, Asha", programme_id="943 476 5919")
    [screening] = clinic.case(case)["other_screenings"]
    assert (screening["site"], screening["tier"], screening["referral"]["outcome"]) == (
        "Hidden Clinic",
        "urgent",
        "open",
    )
    assert (others(clinic, earlier), clinic.case(case)["tier"]) == ([case], "audit")
    assert clinic.listed(search="943-476-5919", state="any") == ["7", "C-17"]

    outsider = clinic.user("camp", site="North")
    seen, page = outsider.get(f"/cases/{case}"), outsider.get(f"http://localhost/cases/{case}")
    assert (seen.json()["referral_open_elsewhere"], seen.json()["other_screenings"]) == (True, [])
    assert "a referral is open at another site" in page.text
    found = outsider.get("/worklist", params={"search": NUMBER, "state": "any"})
    assert not any(word in seen.text + page.text + found.text for word in ("Hidden", "C-17", LAST_YEAR))
    clinic.admin.patch(f"/referrals/{screening['referral']['id']}", json={"outcome": "treated"}).raise_for_status()
    assert outsider.get(f"/cases/{case}").json()["referral_open_elsewhere"] is False


def test_a_reading_at_one_site_reaches_a_later_screening_at_another(clinic):
    case = clinic.screen("7", programme_id=NUMBER)
    earlier = at_the_clinic(clinic, grade=2)
    assert clinic.case(case)["tier"] == "audit"
    [record] = rows(clinic.backend, patients, patients.c.identifier == "C-17")
    assert others(clinic, case) == [earlier]
    erase_patient(clinic.backend, record.id)
    assert (clinic.case(case)["tier"], others(clinic, case)) == ("clear", [])


@pytest.mark.portable
def test_a_screening_at_a_camp_takes_the_patient_off_their_clinics_recall_list(clinic):
    at_the_clinic(clinic)
    clinic.camp().apply(f"patient,NHS number\n7,{NUMBER}")
    assert clinic.listed("/calls", show="recall") == ["C-17"]  # to be listed is not to be screened
    case = clinic.screen("7")
    assert clinic.listed("/calls", show="recall") == []
    set_id(clinic.admin, case, "").raise_for_status()
    assert clinic.listed("/calls", show="recall") == ["C-17"]


def test_a_referral_that_was_never_met_stays_on_the_recall_list_of_its_own_site(clinic):
    earlier = at_the_clinic(clinic, grade=4)
    clinic.admin.patch(f"/referrals/{clinic.case(earlier)['referrals'][0]['id']}", json={"outcome": "unreachable"})
    clinic.screen("7", programme_id=NUMBER)
    assert clinic.listed("/calls", show="recall") == ["C-17"]


def test_two_people_under_one_number_stay_apart_until_it_is_mended(clinic):
    earlier = at_the_clinic(clinic)
    case = clinic.screen("7")
    clinic.camp().apply(f"patient,name,National health ID\n7,Ravi Kumar,{NUMBER}")
    nameless = clinic.screen("8", site="East", programme_id=NUMBER)
    assert others(clinic, case) == others(clinic, earlier) == others(clinic, nameless) == []
    assert clinic.listed("/calls", show="recall") == ["C-17"]
    [doubt] = doubts(clinic)
    assert (doubt["episode"], "Asha" in doubt["message"]) == (case, False)
    clinic.camp().apply("patient,name,National health ID\n7,Ravi Kumar,9434765918")
    assert (doubts(clinic), doubts(clinic, "East"), others(clinic, earlier)) == ([], [], [nameless])


def test_only_someone_who_sees_both_records_can_link_two_spellings(clinic):
    earlier = at_the_clinic(clinic)
    case = clinic.screen("7", name="Aasha Devi", programme_id=NUMBER)

    def confirm(api):
        records = [holder["record"] for holder in api.get(f"/cases/{case}").json()["holders"]]
        return api.post(f"/cases/{case}/link", json={"records": records}).status_code

    outsider = clinic.user("camp", site="North")
    assert "Hidden" not in outsider.get(f"http://localhost/cases/{case}").text
    assert (confirm(outsider), others(clinic, case)) == (409, [])
    assert clinic.admin.post(f"/cases/{case}/link", json={"records": [2]}).status_code == 409
    assert (confirm(clinic.admin), others(clinic, case), doubts(clinic)) == (204, [earlier], [])
    third = clinic.screen("8", site="East", name="Asha Devi", programme_id=NUMBER)
    stranger = clinic.screen("9", site="West", name="Ravi Kumar", programme_id=NUMBER)
    assert (sorted(others(clinic, case)), others(clinic, stranger)) == ([earlier, third], [])


def test_a_code_that_a_whole_register_shares_links_nobody(clinic):
    for size in (2, 25):
        clinic.camp().apply("patient,Programme ID\n" + "\n".join(f"P{n},DR-2026" for n in range(size)))
        assert len({record.link for record in rows(clinic.backend, patients)}) == len(doubts(clinic)) == size


def test_one_site_id_with_two_numbers_is_two_people(clinic):
    clinic.screen("7", programme_id=NUMBER, captured_on=LAST_YEAR)
    case = clinic.screen("7", programme_id="9434765918")
    assert (clinic.case(case)["variant"], others(clinic, case)) == (1, [])


def test_it_stays_with_its_patient_when_a_photograph_moves_and_follows_a_corrected_id(clinic):
    earlier = at_the_clinic(clinic)
    case = clinic.screen("7", programme_id=NUMBER)
    [left] = clinic.case(case)["eyes"]["left"]["photographs"]
    moved = clinic.admin.patch(f"/jobs/{left}", json={"patient": "8"}).json()["episode"]
    assert (clinic.case(moved)["programme_id"], others(clinic, earlier)) == (None, [case])
    renamed = clinic.admin.patch(f"/episodes/{case}/patient", json={"patient": "70"}).json()
    assert [one["patient"] for one in clinic.case(earlier)["other_screenings"]] == ["70"]
    clinic.admin.post(f"/corrections/{renamed['correction']}/undo").raise_for_status()
    assert [one["patient"] for one in clinic.case(earlier)["other_screenings"]] == ["7"]


def test_dicom_and_the_page_give_it_and_the_export_has_it(clinic):
    earlier = at_the_clinic(clinic)
    other = Dataset()
    other.PatientID, other.IssuerOfPatientID = NUMBER, "NHS"
    file = dicom(retina()[::8, ::8], PatientID="7", OtherPatientIDsSequence=[other])
    clinic.camp().post([("file", ("a.dcm", file))]).raise_for_status()
    assert len(others(clinic, earlier)) == 1
    case = clinic.screen("8", site="East")
    assert set_id(clinic.admin, case, "pending").status_code == 422
    set_id(clinic.admin, case, "943 476 5919", was={"programme_id": None}).raise_for_status()
    assert set_id(clinic.admin, case, "123456", was={"programme_id": None}).status_code == 409
    assert len(others(clinic, earlier)) == 2
    assert [row["programme_id"] for row in read_csv(clinic.admin.get("/exports/screenings.csv").text)] == [NUMBER] * 3


def test_a_push_carries_it_and_does_not_undo_the_centres_correction(new_backend):
    with Programme(new_backend) as programme:
        centre, laptop = programme.centre, programme.laptop()
        earlier = at_the_clinic(centre)
        laptop.screen("7", programme_id=NUMBER)
        laptop.push()
        [case] = others(centre, earlier)
        for number, phone in ((None, "98765"), ("123456", "98766")):
            set_id(centre.admin, case, number).raise_for_status()
            laptop.camp().apply(f"patient,phone\n7,{phone}")
            laptop.push()
            assert [centre.case(case)[name] for name in ("programme_id", "phone", "variant")] == [number, phone, 0]


def as_seen_by(user, clinic, case):
    """All that a user can read of a case and its batch, less what differs between any two patients."""
    shown = user.get(f"/cases/{case}").json()
    linking = ("referral_open_elsewhere", "link_in_doubt", "holders", "may_confirm_link", "other_screenings")
    visits = user.get(f"/batches/{clinic.camp().id}/patients").json()["items"]
    [visit] = [one for one in visits if one["episode"] == case]
    problems = user.get(f"/batches/{clinic.camp().id}/problems").json()["items"]
    return (
        [shown[name] for name in (*linking, "tier", "reason", "patient_status", "death_in_doubt", "marks")],
        [visit[name] for name in ("reasons", "steps", "referral_open", "identity_in_doubt", "patient_status")],
        [problem["kind"] for problem in problems if problem["episode"] == case],
    )


@pytest.mark.parametrize("name", ["Asha Devi", "Someone Else"])
def test_with_no_open_referral_an_outsider_cannot_tell_that_there_is_another_record(clinic, name):
    earlier = at_the_clinic(clinic, grade=4)
    clinic.admin.patch("/referrals/1", json={"outcome": "treated"}).raise_for_status()
    clinic.admin.put(f"/cases/{earlier}/status", json={"status": "opted_out"}).raise_for_status()
    linked = clinic.screen("7", name=name, programme_id=NUMBER)
    clinic.rules(audit_percent=100 if name == "Asha Devi" else 0)
    alone = clinic.screen("8", name=name, programme_id="1234567890")
    outsider = clinic.user("camp", site="North")
    assert as_seen_by(outsider, clinic, linked) == as_seen_by(outsider, clinic, alone)


def test_a_correction_does_not_name_the_linked_record_whose_tier_it_lowers(clinic):
    case = clinic.screen("7", left=4, programme_id=NUMBER, captured_on=LAST_YEAR)
    review(clinic.admin, case, left=4).raise_for_status()
    later = clinic.screen("C-17", site="Hidden Clinic", programme_id=NUMBER)
    [left] = clinic.case(case)["eyes"]["left"]["photographs"]
    assert clinic.case(later)["tier"] == "audit"
    moved = clinic.user("camp", site="North").patch(f"/jobs/{left}", json={"patient": "8"})
    assert ([one["episode"] for one in moved.json()["lowered"]], "C-17" in moved.text) == ([case], False)
    assert clinic.case(later)["tier"] == "clear"


@pytest.mark.parametrize(("outcome", "shown"), [("open", True), ("unreachable", True), ("seen", False)])
def test_the_camp_learns_that_a_patient_in_front_of_it_has_still_to_be_seen(clinic, outcome, shown):
    at_the_clinic(clinic, grade=4)
    clinic.admin.patch("/referrals/1", json={"outcome": outcome}).raise_for_status()
    clinic.screen("7", programme_id=NUMBER)
    page = clinic.user("camp", "uploader", site="North").get(f"http://localhost/live?batch={clinic.camp().id}").text
    assert (clinic.camp().visits()["7"]["referral_open"], "not yet seen" in page) == (shown, shown)
