"""Fit the support vector machines, and what turns a classifier's scores into probabilities."""

import numpy as np
from sklearn.covariance import ShrunkCovariance
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from retinaq.workers.arrays import Array
from retinaq.workers.artefact import Arrays
from retinaq.workers.grading.kernel_machine import KernelMachine, mahalanobis_kernel
from retinaq.workers.grading.posteriors import BayesRule, boosting_weights


def whitening(table: Array, shrinkage: float, width: float) -> Array:
    """W for the Mahalanobis kernel. Correlations are shrunk toward none; at a shrinkage of 1 the kernel is the RBF."""
    correlation = ShrunkCovariance(shrinkage=shrinkage).fit(scale(table.astype(float))).covariance_
    variances, axes = np.linalg.eigh(correlation)
    spreads = np.where(table.std(axis=0) > 1e-6, table.std(axis=0), np.inf)
    return np.asarray(axes / np.sqrt(variances * width * table.shape[1]) / spreads[:, None])


def _fit(models: list[SVC] | list[SVR], table: Array, columns: Array, targets: Array, metric: Array) -> KernelMachine:
    vectors = table[:, columns]
    kernel = mahalanobis_kernel(vectors, vectors, metric)
    coefficients = np.zeros(targets.shape)
    for index, model in enumerate(models):
        model.fit(kernel, targets[:, index])
        coefficients[model.support_, index] = model.dual_coef_[0]
    used = coefficients.any(axis=1)
    intercepts = np.array([model.intercept_[0] for model in models])
    return KernelMachine(columns, metric, vectors[used], coefficients[used], intercepts)


def fit_classifiers(table: Array, columns: Array, above: Array) -> KernelMachine:
    """A machine for each "grade above k", on some columns of the table."""
    models = [SVC(kernel="precomputed", C=0.5, class_weight="balanced") for _ in above.T]
    return _fit(models, table, columns, above, whitening(table[:, columns], shrinkage=1, width=4))


def fit_ranker(table: Array, columns: Array, grades: Array) -> KernelMachine:
    """Support vector regression of the grade."""
    model = SVR(kernel="precomputed", C=2, epsilon=0.4)
    return _fit([model], table, columns, grades[:, None], whitening(table[:, columns], shrinkage=0.5, width=4))


def fit_bayes_rule(margins: Array, grades: Array) -> BayesRule:
    """On photographs that the machines never saw. The priors are their shares of each grade."""
    errors = [1 - balanced_accuracy_score(grades > level, margin > 0) for level, margin in enumerate(margins.T)]
    weights = boosting_weights(np.array(errors))
    score, counts = margins @ weights, np.bincount(grades)
    means = isotonic_regression(np.bincount(grades, score) / counts, sample_weight=counts)  # worse never scores lower
    return BayesRule(weights, means, np.mean((score - means[grades]) ** 2) + 1e-9, counts / counts.sum())


def fit_platt(scores: Array, above: Array) -> Arrays:
    """A slope and an intercept for each level, that make its score a logit."""
    fits = [LogisticRegression().fit(score[:, None], truth) for score, truth in zip(scores.T, above.T, strict=True)]
    return {
        "slopes": np.array([fit.coef_.item() for fit in fits]),
        "intercepts": np.array([fit.intercept_.item() for fit in fits]),
    }
