"""Fit the parameters of `bayes-svm`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from retinaq.workers.artefact import pack
from retinaq.workers.methods.bayes_svm.machines import fit_bayes_rule, fit_classifiers
from retinaq.workers.methods.bayes_svm.method import BayesSvm
from retinaq.workers.methods.bayes_svm.network import train_c3d
from retinaq.workers.methods.bayes_svm.ranking import rank_features
from retinaq.workers.methods.common.examples import Examples
from retinaq.workers.methods.common.keras_fitting import export
from retinaq.workers.methods.common.parameter_fitting import write_cuts
from retinaq.workers.methods.common.published_method import CALIBRATION, MACHINE, NETWORK

FEATURES_KEPT = 12


def fit(measured: Examples, folder: Path, seed: int) -> None:
    served, (stacks, _) = BayesSvm(folder), measured.split()
    export(train_c3d(stacks.values, stacks.above, seed), folder / NETWORK)
    training, held = replace(measured, values=np.array([served.features(each) for each in measured.values])).split()
    best = rank_features(training.values, training.grades, seed)[:FEATURES_KEPT]
    (folder / MACHINE).write_bytes(pack(fit_classifiers(training.values, best, training.above)._asdict()))
    margins = np.array([served.scores(features) for features in held.values])
    (folder / CALIBRATION).write_bytes(pack(fit_bayes_rule(margins, held.grades)._asdict()))
    write_cuts(served, held)
