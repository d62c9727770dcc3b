import pytest
from scipy.stats import binomtest

from retinaq.workers.evaluation.figures import Figure
from retinaq.workers.evaluation.verdict import verdict


def share(successes, count):
    return Figure(successes / count, *binomtest(successes, count).proportion_ci(method="wilson"), count)


@pytest.mark.parametrize(
    ("caught", "flagged", "cleared", "words"),
    [
        ((990, 1000), (500, 500), (900, 1000), "it meets the targets here."),
        ((49, 50), (10, 10), (90, 100), "too few sick patients to be sure"),
        ((46, 50), (10, 10), (90, 100), "no more than chance"),
        ((80, 100), (10, 10), (90, 100), "misses too many"),
        ((99, 100), (15, 20), (50, 100), "misses too many"),
        ((99, 100), (20, 20), (53, 100), "too many well patients"),
        ((4, 4), (1, 1), (90, 100), "too few to tell"),
    ],
)
def test_the_verdict_follows_the_figures_and_their_intervals(caught, flagged, cleared, words):
    names = "Referable patients not cleared", "Severe patients flagged", "Other patients cleared"
    assert (
        words in verdict({name: share(*each) for name, each in zip(names, (caught, flagged, cleared), strict=True)})[0]
    )


def test_labels_with_no_grades_get_no_verdict():
    assert "have 0 and 0" in verdict({})[0]
