"""What a reading calls for, and what one reading takes over from another."""

import pytest

from tests.support.clinics import eye, graded, review, ungradable

UNGRADABLE, GLAUCOMA = {"gradability": "ungradable"}, "suspected glaucoma"


def letter(clinic, case):
    return clinic.admin.get(f"/cases/{case}/letter").json()


def other_findings(clinic, case):
    return dict(letter(clinic, case)["notes"]).get("Other findings")


@pytest.fixture
def readers(clinic):
    clinic.rules(second_read=True)
    return [clinic.user(name) for name in ("asha", "ravi", "lena")]


@pytest.mark.parametrize(
    ("finding", "tier", "action"),
    [
        ("vein occlusion", "urgent", "immediate"),
        (GLAUCOMA, "refer", "routine"),
        ("macular degeneration", "refer", "routine"),
        ("cataract", "clear", "recall"),
    ],
)
def test_another_finding_refers_an_eye_with_no_retinopathy(clinic, finding, tier, action):
    case, found = clinic.screen("P1"), {"left": eye(0), "right": eye(0), "other_findings": [finding]}
    assert clinic.admin.post(f"/cases/{case}/recommendation", json=found).json()["action"] == action
    assert (
        review(clinic.admin, case, other_findings=[finding]).json().items() >= {"tier": tier, "action": action}.items()
    )
    assert (finding in clinic.case(case)["reason"]) == bool(clinic.listed("/calls")) == (action != "recall")


@pytest.mark.parametrize("read", [UNGRADABLE, {"grade": 1, "dme": None}])
@pytest.mark.parametrize(("dme", "action"), [(1, "routine"), (2, "immediate")])
def test_the_models_oedema_stands_where_the_reader_did_not_judge_the_macula(clinic, read, dme, action):
    assert review(clinic.admin, clinic.screen("P1", left=graded(1, dme=dme)), left=read).json()["action"] == action


@pytest.mark.parametrize("noting", [0, 1])
@pytest.mark.parametrize("other", [{}, {"action": "recall", "other_findings": [], "note": ""}])
def test_what_one_of_two_agreeing_readers_notes_is_carried_over(clinic, readers, noting, other):
    case = clinic.screen("P1")
    for place, reader in enumerate(readers[:2]):
        assert GLAUCOMA not in reader.get(f"/cases/{case}").text
        noted = {"other_findings": [GLAUCOMA], "note": "Cup 0.8"}
        answer = review(reader, case, **noted if place == noting else other).json()
    assert (answer["state"], answer["action"]) == ("reviewed", "routine")
    assert other_findings(clinic, case) == f"{GLAUCOMA}; Cup 0.8"


def test_an_arbitrator_keeps_other_findings_but_not_the_note_of_an_overruled_grade(clinic, readers):
    case = clinic.screen("P1")
    review(readers[0], case, left=2, note="Blots")
    review(readers[1], case, other_findings=["cataract"], note="Dense")
    assert readers[2].get(f"/cases/{case}").json()["other_findings"] == ["cataract"]
    review(readers[2], case, left=1)
    assert other_findings(clinic, case) == "cataract; Dense"


@pytest.mark.parametrize("again", [{}, {"other_findings": [], "note": ""}])
def test_a_reopened_case_keeps_its_other_findings_and_note_until_they_are_taken_back(clinic, again):
    case = clinic.screen("P1")
    review(clinic.admin, case, other_findings=[GLAUCOMA], note="Cup 0.8")
    clinic.photograph("P1_left_2.jpg", 0)
    assert other_findings(clinic, case) == f"{GLAUCOMA}; Cup 0.8"
    assert review(clinic.admin, case, **again).json()["action"] == "routine"
    assert other_findings(clinic, case) == f"{GLAUCOMA}; Cup 0.8"
    clinic.photograph("P1_left_3.jpg", 0)
    assert review(clinic.admin, case, withdrawn_findings=[GLAUCOMA]).json()["action"] == "recall"
    assert GLAUCOMA not in (other_findings(clinic, case) or "")


def test_an_amendment_changes_only_what_it_names(clinic):
    case = clinic.screen("P1")
    review(clinic.admin, case, action="immediate", other_findings=["cataract"], note="Detachment?")
    assert review(clinic.admin, case, note="Detachment, upper half").json()["action"] == "immediate"
    assert other_findings(clinic, case) == "cataract; Detachment, upper half"
    review(clinic.admin, case, left=2, other_findings=[])
    assert other_findings(clinic, case) is None


def test_a_decision_stands_on_the_letter_until_its_amendment_is_decided(clinic, readers):
    case = clinic.screen("P1", left=graded(1, flagged=True, referable=True))
    for reader in readers[:2]:
        review(reader, case, left=1)
    standing = letter(clinic, case)
    assert review(readers[2], case, left=2).json()["state"] == "second_read"
    assert letter(clinic, case) == standing
    assert (standing["reader"], standing["action"]) == ("Read by Dr Ravi.", "recall")
    review(readers[0], case, left=2)
    assert letter(clinic, case)["action"] == "routine"


def test_an_urgent_amendment_does_not_wait_for_its_second_read(clinic, readers):
    case = clinic.screen("P1")
    for reader in readers[:2]:
        review(reader, case)
    review(readers[2], case, left=4)
    assert (letter(clinic, case)["action"], clinic.listed("/calls")) == ("immediate", ["P1"])


@pytest.mark.portable
def test_a_first_reader_can_replace_their_own_read_and_the_second_stays_blind(clinic, readers):
    case, (asha, ravi, _) = clinic.screen("P1"), readers
    first = review(asha, case, left=4, note="a slip of the finger").json()["id"]
    assert review(ravi, case, replaces=first).status_code == 409
    assert review(asha, case, left=1, replaces=first).json()["state"] == "second_read"
    assert (clinic.case(case)["tier"], clinic.listed("/calls")) == ("audit", [])
    assert ravi.get(f"/cases/{case}").json()["reviews"] == []
    assert review(asha, case, left=1).status_code == 409
    assert review(ravi, case, left=1).json()["state"] == "reviewed"


def test_a_later_finding_neither_reopens_last_years_screening_nor_reaches_a_blind_reader(clinic, readers):
    earlier, later = clinic.screen("P1", captured_on="2023-01-01"), clinic.screen("P1")
    review(readers[0], later, left=4)
    [shown] = readers[1].get(f"/cases/{earlier}").json()["other_screenings"]
    assert (shown["tier"], shown["referral"]) == ("clear", None)
    assert readers[1].get(f"/cases/{later}").json()["other_screenings"][0]["tier"] == "clear"
    review(readers[1], later, left=4)
    assert clinic.case(earlier)["tier"] == "clear"


@pytest.mark.parametrize(
    ("left", "right", "steps"),
    [
        (ungradable(referable=True), 0, ["refer", "retake_left", "await_reader"]),
        (ungradable(), 4, ["refer_now", "retake_left", "await_reader"]),
        ("missing", 2, ["refer", "retake_left", "await_reader"]),
    ],
)
def test_a_referral_does_not_hide_a_retake(clinic, left, right, steps):
    case = clinic.photograph("P1_right.jpg", right)["episode"]
    if left != "missing":
        clinic.photograph("P1_left.jpg", left)
    visit = clinic.camp().visits()["P1"]
    assert (visit["advice"], visit["steps"]) == ("refer", steps)
    assert clinic.admin.get(f"/cases/{case}/slip").json()["steps"] == ["Retake the left eye."]
    clinic.photograph("P1_left_2.jpg", 0)
    assert "retake_left" not in clinic.camp().visits()["P1"]["steps"]


def test_a_letters_history_and_other_findings_can_be_translated(clinic):
    case = clinic.screen("P1", left=graded(0, other_disease="suspected glaucoma and laser scars"), pregnant=True)
    words = {"history_pregnant": "enceinte", "suspected_glaucoma": "glaucome ?", "suspected_laser_scars": "laser ?"}
    clinic.admin.put("/wordings/fr", json=words | {"finding_cataract": "cataracte"}).raise_for_status()

    def notes():
        return [text for _, text in clinic.admin.get(f"/cases/{case}/letter?language=fr").json()["notes"]]

    assert notes() == ["enceinte", "glaucome ?; laser ?"]
    review(clinic.admin, case, other_findings=["cataract"])
    assert notes() == ["enceinte", "cataracte"]
