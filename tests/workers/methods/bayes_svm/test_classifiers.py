import numpy as np
import pytest
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from retinaq.workers.grading.calibration import exceedance
from retinaq.workers.methods.bayes_svm.machines import fit_bayes_rule, fit_classifiers
from retinaq.workers.methods.bayes_svm.posteriors import BayesRule, boosting_weights


def correlated(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(80, 5)) @ random.normal(size=(5, 5)) * [1, 10, 0.1, 1, 100]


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
