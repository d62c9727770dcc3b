"""Rank features by what they say of the class."""

import numpy as np
from scipy.stats import rankdata
from sklearn.feature_selection import chi2, mutual_info_classif
from sklearn.preprocessing import minmax_scale

from retinaq.workers.arrays import Array


def rank_features(table: Array, classes: Array, seed: int = 0) -> Array:
    """The columns, best first, by the sum of their ranks in mutual information and in chi-square."""
    information = mutual_info_classif(table, classes, random_state=seed)
    dependence = np.nan_to_num(chi2(minmax_scale(table), classes)[0])  # a constant column has none
    return np.argsort(-rankdata(information) - rankdata(dependence), kind="stable")
