from retinaq.shared.triage.programme import Rules
from tests.support.clinics import graded, review


def is_hidden(api, case):
    return "data-answer-hidden" in api.get(f"http://localhost/cases/{case}").raise_for_status().text


def test_one_case_in_twenty_is_drawn_whether_or_not_it_is_audited():
    rules = Rules()
    hidden = [number for number in range(10_000) if rules.hides_answer("key", number)]
    assert 430 < len(hidden) < 570
    assert 25 < sum(rules.draws_for_audit("key", number) for number in hidden) < 75


def test_the_answer_is_hidden_from_each_reader_until_they_have_read_and_never_from_a_program(clinic):
    clinic.rules(hidden_answer_percent=100, second_read=True)
    case, (first, second, third) = clinic.screen("1", left=2), map(clinic.user, ("first", "second", "third"))
    assert (is_hidden(first, case), is_hidden(clinic.user("caller", "coordinator"), case)) == (True, False)
    assert first.get(f"/cases/{case}").json()["grade"] == 2
    assert review(first, case, answer_hidden=True).json()["look_again"]
    assert (is_hidden(first, case), is_hidden(second, case)) == (False, True)
    assert not review(second, case, left=2, answer_hidden=True).json()["look_again"]
    assert not is_hidden(third, case)


def test_oedema_that_the_reader_left_out_is_shown_afterwards(clinic):
    case = clinic.screen("1", left=graded(2, dme=2))
    assert review(clinic.user("reader"), case, left=2, answer_hidden=True).json()["look_again"]
