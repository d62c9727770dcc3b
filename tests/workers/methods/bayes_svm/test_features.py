import numpy as np

from retinaq.workers.methods.bayes_svm.ranking import rank_features

STRIPES = np.tile(np.uint8([0, 32]), (1, 24, 12))  # upright, and two of the sixteen grey levels apart


def test_features_that_tell_the_class_rank_first():
    classes = np.arange(300) % 3
    table = np.random.default_rng(0).normal(size=(300, 6)) + np.outer(classes, [0, 1, 0, 0, 4, 0])
    table[:, 0] = 7
    assert rank_features(table, classes)[:2].tolist() == [4, 1]
