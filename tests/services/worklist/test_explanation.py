import pytest

from retinaq.services.worklist.explanation import evidence_in_words
from tests.support.clinics import graded


def evidence(dme, distance):
    features = graded(1, dme=2).features.model_copy(update={"fovea_to_exudate": distance})
    return "; ".join(evidence_in_words(graded(1, dme=dme, features=features)))


@pytest.mark.parametrize(
    ("dme", "distance", "given"),
    [(0, 0.4, False), (0, 2, False), (1, 0.4, False), (1, 2, True), (2, 0.4, True), (2, 2, False)],
)
def test_an_exudates_distance_is_given_only_where_it_agrees_with_the_dme_risk(dme, distance, given):
    assert ("from the fovea" in evidence(dme, distance)) == given


def test_marks_are_not_called_exudates_where_the_result_has_none():
    assert "2 bright spots" in evidence(0, 2)
    assert "2 hard exudates" in evidence(1, 2)


def test_a_stored_cup_to_disc_ratio_is_not_shown():
    assert "cup" not in evidence(0, None)
