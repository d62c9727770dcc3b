"""Fit the support vector machines, and Bayes' rule over their margins."""

import numpy as np
from sklearn.isotonic import isotonic_regression
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

from retinaq.workers.arrays import Array
from retinaq.workers.methods.bayes_svm.posteriors import BayesRule, boosting_weights
from retinaq.workers.methods.common.kernel_machine import KernelMachine
from retinaq.workers.methods.common.machine_fitting import fit_machine, whitening


def fit_classifiers(table: Array, columns: Array, above: Array) -> KernelMachine:
    """A machine for each "grade above k", on some columns of the table."""
    models = [SVC(kernel="precomputed", C=0.5, class_weight="balanced") for _ in above.T]
    return fit_machine(models, table, columns, above, whitening(table[:, columns], shrinkage=1, width=4))


def fit_bayes_rule(margins: Array, grades: Array) -> BayesRule:
    """On photographs that the machines never saw. The priors are their shares of each grade."""
    errors = [1 - balanced_accuracy_score(grades > level, margin > 0) for level, margin in enumerate(margins.T)]
    weights = boosting_weights(np.array(errors))
    score, counts = margins @ weights, np.bincount(grades)
    means = isotonic_regression(np.bincount(grades, score) / counts, sample_weight=counts)  # worse never scores lower
    return BayesRule(weights, means, np.mean((score - means[grades]) ** 2) + 1e-9, counts / counts.sum())
