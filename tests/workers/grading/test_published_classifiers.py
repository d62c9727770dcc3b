import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from retinaq.workers.grading.calibration import exceedance
from retinaq.workers.grading.kernel_machine import mahalanobis_kernel
from retinaq.workers.grading.posteriors import BayesRule, boosting_weights
from retinaq.workers.training.research.machines import fit_bayes_rule, fit_classifiers, whitening


def correlated(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(80, 5)) @ random.normal(size=(5, 5)) * [1, 10, 0.1, 1, 100]


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_matrix_is_positive_semi_definite(seed):
    table = np.column_stack([correlated(seed), np.ones(80)]).repeat(2, axis=0)
    kernel = mahalanobis_kernel(table, table, whitening(table, 0.5, 4))
    assert kernel == pytest.approx(kernel.T)
    assert np.linalg.eigvalsh(kernel).min() > -1e-10


def test_the_kernel_is_a_gaussian_of_the_mahalanobis_distance():
    table = correlated(0)
    distance = mahalanobis(table[0], table[1], np.linalg.inv(np.cov(table.T, bias=True)))
    kernel = mahalanobis_kernel(table[:1], table[1:2], whitening(table, shrinkage=0, width=2))
    assert kernel.item() == pytest.approx(np.exp(-(distance**2) / (2 * 5)))


def test_a_stored_machine_gives_the_margins_of_the_one_that_was_fitted():
    table = scale(correlated(0))
    above = np.column_stack([table[:, 1] ** 2 > 0.5, table[:, 3] > 0])
    margins = fit_classifiers(table, np.array([3, 1]), above).margins(table)
    for margin, truth in zip(margins.T, above.T, strict=True):
        reference = SVC(C=0.5, gamma=1 / 8, class_weight="balanced").fit(table[:, [3, 1]], truth)
        assert margin == pytest.approx(reference.decision_function(table[:, [3, 1]]), abs=5e-3)


def test_posteriors_follow_their_priors():
    priors, margins = np.array([0.5, 0.2, 0.15, 0.1, 0.05]), np.array([0.4, 0.3, 0.5, 0.2])
    uninformed = BayesRule(np.ones(4), np.zeros(5), np.array(1.0), priors)
    assert uninformed.posteriors(margins) == pytest.approx(priors)
    assert exceedance(uninformed.logits(margins)) == pytest.approx([0.5, 0.3, 0.15, 0.05])
    informed = uninformed._replace(means=np.arange(5.0))
    even = informed._replace(priors=np.full(5, 0.2)).posteriors(margins)
    assert even.argmax() == 1
    assert informed.posteriors(margins) == pytest.approx(even * priors / (even @ priors))


def test_a_better_machine_weighs_more():
    assert boosting_weights(np.array([0.1, 0.25, 0.7])) == pytest.approx([np.log(9) / 2, np.log(3) / 2, 0], abs=0.003)


def test_a_wider_margin_never_lowers_the_chance_of_disease():
    grades = np.arange(200) % 5
    scores = np.array([-2, -1, 0.5, 2, 1])[grades] + np.random.default_rng(0).normal(0, 0.5, 200)
    rule = fit_bayes_rule(scores[:, None].repeat(4, axis=1), grades)
    assert (np.diff(exceedance(rule.logits(np.linspace(-4, 4, 50)[:, None].repeat(4, axis=1))), axis=0) > -1e-9).all()
