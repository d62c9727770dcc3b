"""From the margins of several machines to the probability of each grade, by Bayes' rule."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from retinaq.workers.arrays import Array


def boosting_weights(errors: Array) -> Array:
    """½ ln((1 - error) / error) for each machine's error rate. One no better than chance gets next to none."""
    return np.asarray(-logit(np.clip(errors, 0.01, 0.499)) / 2)


class BayesRule(NamedTuple):
    """The weighed sum of the margins is Gaussian in each grade, with one variance for all."""

    weights: Array
    means: Array
    variance: Array
    priors: Array

    def posteriors(self, margins: Array) -> Array:
        distances = ((margins @ self.weights)[..., None] - self.means) ** 2
        return np.asarray(softmax(np.log(self.priors) - distances / (2 * self.variance), axis=-1))

    def logits(self, margins: Array) -> Array:
        """Of "grade above 0" to "grade above 3"."""
        return np.asarray(-logit(self.posteriors(margins).cumsum(axis=-1)[..., :-1].clip(1e-12, 1 - 1e-12)))
