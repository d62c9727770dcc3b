import random
from datetime import timedelta
from types import SimpleNamespace

import pytest

from retinaq.services.sync.adopting import has_news
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.clinic import calls, findings, referrals, reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.register import episodes
from tests.support.clinics import eye
from tests.support.jobs import rows
from tests.support.links import link

URGENT, ROUTINE, CLEAR = ("urgent", "immediate", "open"), ("refer", "routine", "open"), ("clear", "recall", None)


def record(installation):
    tables = (episodes, reviews, findings, referrals, calls, proposals)
    return [rows(installation.backend, table) for table in tables]


@pytest.mark.portable
def test_pdr_read_on_a_laptop_is_urgent_at_the_centre_and_a_second_push_changes_nothing(centre, laptop):
    case = laptop.screen("P1", phone="98765")
    laptop.read("P1", left=4, by=laptop.user("rao"), note="New vessels")
    laptop.admin.post(f"/cases/{case}/calls", json={"note": "No answer"}).raise_for_status()
    laptop.push()
    assert centre.decision("P1") == URGENT  # before the centre's model has spoken
    centre.grade()
    there = centre.case_of("P1")
    assert (centre.decision("P1"), there["state"], centre.listed("/calls")) == (URGENT, "reviewed", ["P1"])
    assert [(one["reader"], one["note"]) for one in there["reviews"]] == [("Dr Rao", "New vessels")]
    assert [call["note"] for call in there["calls"]] == ["No answer"]
    assert "Dr Rao" in centre.admin.get(f"/cases/{there['id']}/letter").json()["reader"]
    before = record(centre), record(laptop)
    assert laptop.push().changed == set()
    assert (record(centre), record(laptop)) == before


def test_the_centres_decision_comes_back_and_so_does_its_amendment(centre, laptop):
    laptop.screen("P1")
    laptop.push()
    centre.grade()
    doctor = centre.user("iyer")
    centre.read("P1", right=2, by=doctor)
    assert len(laptop.push().changed) == 1
    assert (laptop.decision("P1"), laptop.case_of("P1")["reviews"][0]["reader"]) == (ROUTINE, "Dr Iyer")
    centre.read("P1", by=doctor)
    laptop.push()
    laptop.push()
    assert (laptop.decision("P1"), laptop.case_of("P1")["state"]) == (CLEAR, "reviewed")
    assert len(rows(centre.backend, reviews)) == 2


@pytest.mark.parametrize("graver_at_centre", [True, False])
def test_of_two_readings_the_graver_stands_until_a_clinician_settles_it(centre, laptop, graver_at_centre):
    laptop.screen("P1")
    laptop.push()
    centre.grade()
    centre.read("P1", left=4 if graver_at_centre else 0)
    laptop.read("P1", left=0 if graver_at_centre else 4)
    laptop.push()
    assert centre.decision("P1") == laptop.decision("P1") == URGENT
    assert centre.listed() == ["P1"]
    page = centre.admin.get(f"http://localhost/cases/{centre.case_of('P1')['id']}").text
    assert "The graver finding stands" in page
    centre.read("P1", left=2)
    laptop.push()
    assert centre.decision("P1") == laptop.decision("P1") == ROUTINE
    assert centre.listed() == laptop.listed() == []


@pytest.mark.parametrize(("role", "decided"), [("uploader", ("urgent", "immediate", None)), ("clinician", CLEAR)])
def test_only_a_clinicians_token_lowers_the_models_alarm_even_one_raised_later(programme, centre, role, decided):
    laptop = programme.laptop(role)
    for patient, grade in (("sick", 4), ("well", 0)):
        laptop.screen(patient, left=grade)
        laptop.read(patient)
    laptop.push()
    assert laptop.decision("sick") == laptop.decision("well") == CLEAR
    centre.grade(sick=4)
    laptop.push()
    assert centre.decision("sick") == laptop.decision("sick") == decided
    assert centre.decision("well") == laptop.decision("well") == CLEAR
    assert centre.listed() == (["sick"] if role == "uploader" else [])


@pytest.mark.parametrize(("role", "decided"), [("uploader", URGENT), ("clinician", CLEAR)])
@pytest.mark.parametrize("pushed_between", [True, False])
def test_only_a_clinicians_token_takes_a_reading_back(programme, centre, role, decided, pushed_between):
    laptop = programme.laptop(role)
    laptop.screen("P1")
    laptop.read("P1", left=4)
    if pushed_between:
        laptop.push()
    laptop.read("P1")
    laptop.push()
    centre.grade()
    assert centre.decision("P1") == laptop.decision("P1") == decided


def test_a_routine_referral_opens_at_once_but_is_final_only_when_the_model_has_spoken(centre, laptop):
    laptop.screen("P1")
    laptop.read("P1", left=2)
    laptop.push()
    assert (centre.decision("P1"), centre.case_of("P1")["state"], laptop.listed()) == (ROUTINE, "unread", [])
    centre.grade()
    assert (centre.decision("P1"), centre.case_of("P1")["state"]) == (ROUTINE, "reviewed")


def test_a_graver_reading_does_not_bring_back_an_alarm_that_the_centre_has_answered(centre, laptop):
    laptop.screen("P1", left=4)
    laptop.push()
    centre.grade(P1=4)
    centre.read("P1", left=1)
    laptop.push()
    laptop.read("P1", left=2)
    laptop.push()
    assert (centre.decision("P1"), centre.listed()) == (ROUTINE, [])


def test_a_page_that_was_open_before_a_push_cannot_overrule_it(centre, laptop):
    laptop.screen("P1", left=4)
    laptop.push()
    centre.grade(P1=4)
    opened = centre.case_of("P1")
    laptop.read("P1", left=2)  # milder than the model, so the case is still unread
    laptop.push()
    stale = {"left": eye(0), "right": eye(0), "version": opened["version"]}
    assert centre.admin.post(f"/cases/{opened['id']}/reviews", json=stale).status_code == 409


@pytest.mark.parametrize("moved_at", ["centre", "laptop"])
def test_a_finding_goes_with_a_photograph_that_was_moved_before_the_reading_came(centre, laptop, moved_at):
    laptop.screen("P1")
    laptop.screen("P2")
    laptop.push()
    centre.grade()
    laptop.read("P1", left=4, note="Of the first patient")
    mover = centre if moved_at == "centre" else laptop
    [left] = mover.case_of("P1")["eyes"]["left"]["photographs"]
    mover.admin.patch(f"/jobs/{left}", json={"patient": "P2"}).raise_for_status()
    laptop.push()
    assert centre.decision("P2") == URGENT
    assert centre.decision("P1") == ("ungradable", None, None)
    assert (len(centre.case_of("P1")["reviews"]), centre.case_of("P2")["reviews"]) == (1, [])
    assert laptop.decision("P1" if moved_at == "centre" else "P2") == URGENT


def test_a_reading_follows_an_id_that_the_centre_corrected_and_needs_no_photograph(centre, laptop):
    laptop.screen("P1")
    laptop.camp().apply("patient,sudden loss\nP9,yes")
    laptop.push()
    centre.grade()
    centre.admin.patch(f"/episodes/{centre.case_of('P1')['id']}/patient", json={"patient": "P7"}).raise_for_status()
    laptop.read("P1", left=4)
    laptop.read("P9", *[{"gradability": "ungradable"}] * 2)
    laptop.push()
    assert sorted(centre.listed("/calls")) == ["P7", "P9"]
    assert len(rows(centre.backend, episodes)) == 2


def test_a_single_read_decides_nothing_where_the_centre_asks_for_two(centre, laptop):
    centre.rules(second_read=True)
    laptop.screen("P1")
    laptop.read("P1", left=4)
    laptop.push()
    centre.grade()
    assert (centre.decision("P1"), centre.listed()) == (URGENT, ["P1"])


def test_a_push_leaves_the_laptops_second_read_to_be_made(centre, laptop):
    laptop.rules(second_read=True)
    laptop.screen("P1")
    laptop.read("P1", left=4)
    laptop.push()
    centre.grade()
    assert (centre.decision("P1"), centre.listed(), laptop.case_of("P1")["state"]) == (URGENT, ["P1"], "second_read")
    laptop.read("P1", left=4, by=laptop.user("rao"))
    laptop.push()
    assert (centre.decision("P1"), centre.listed(), laptop.listed()) == (URGENT, [], [])


def test_a_reading_made_during_a_push_is_not_overwritten_by_its_answer(centre, laptop, monkeypatch):
    laptop.screen("P1")
    laptop.push()
    centre.grade()
    centre.read("P1")

    def late_reading(*arguments):
        monkeypatch.undo()
        laptop.read("P1", left=4)
        return has_news(*arguments)

    monkeypatch.setattr("retinaq.services.client.exchanging.has_news", late_reading)
    laptop.push()
    assert laptop.decision("P1") == URGENT
    laptop.push()
    assert centre.decision("P1") == URGENT


def test_a_laptops_clock_cannot_put_off_a_referral(centre, laptop, monkeypatch):
    laptop.screen("P1")
    with monkeypatch.context() as patch:
        ahead = now() + timedelta(days=400)
        patch.setattr("retinaq.shared.database.columns.datetime", SimpleNamespace(now=lambda zone: ahead))
        laptop.read("P1", left=4)
    assert rows(laptop.backend, referrals)[0].due_on.year > now().year
    laptop.push()
    assert rows(centre.backend, referrals)[0].due_on == (now() + timedelta(days=1)).date()
    assert "take-reading" in [entry.action for entry in rows(centre.backend, audit_log)]


# By patient: what the model finds, and who reads what. A and B are the laptops, which both photographed everyone.
CAMP = {
    "missed": (0, {"A": 4}),
    "differing": (0, {"A": 0, "B": 4, "centre": 2}),
    "agreeing": (2, {"A": 2, "B": 2}),
    "overruled": (4, {"A": 0, "B": 2}),
    "graver-here": (0, {"A": 2, "centre": 3}),
}
DECIDED = dict.fromkeys(CAMP, URGENT) | {"agreeing": ROUTINE}


@pytest.mark.parametrize("seed", range(3))
def test_two_laptops_and_a_centre_agree_whatever_the_order_of_readings_and_pushes(programme, centre, seed):
    chance, model = random.Random(seed), {patient: grade for patient, (grade, _) in CAMP.items()}
    ends = {"A": programme.laptop(), "B": programme.laptop(), "centre": centre}
    laptops = [ends["A"], ends["B"]]
    with link(centre.url, between_cuts=30_000) as relay:
        for laptop in laptops:
            laptop.url = relay.url
            for patient, grade in model.items():
                laptop.screen(patient, grade, grade)
        chance.choice(laptops).push()
        centre.grade(**model)
        acts = [(name, patient, grade) for patient, (_, read) in CAMP.items() for name, grade in read.items()]
        acts += [("A", None, None), ("B", None, None)] * 2
        chance.shuffle(acts)
        for name, patient, grade in acts:
            if patient is None:
                ends[name].push()
                centre.grade(**model)
            else:
                # A clinician at the centre who has seen a laptop's reading settles it. This one is to give an opinion.
                seen = centre.case_of(patient)["reviews"] if name == "centre" else []
                ends[name].read(
                    patient, max([grade, *(one["reading"]["left"]["grade"] for one in seen)]), min(grade, 2)
                )
        for laptop in (*laptops, *laptops):
            laptop.push()
            centre.grade(**model)
        for name, end in ends.items():
            decided = {patient: end.decision(patient) for patient in CAMP}
            assert decided == DECIDED, name

        for patient in CAMP:
            centre.read(patient, left=2)
        for laptop in laptops:
            laptop.push()
        assert relay.cuts > 2
    for end in ends.values():
        assert ({end.decision(patient) for patient in CAMP}, end.listed()) == ({ROUTINE}, [])
    made = sum(len(read) + 1 for _, read in CAMP.values())
    assert len(rows(centre.backend, reviews)) == made
