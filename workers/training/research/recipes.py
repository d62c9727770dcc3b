"""How each published method's parameters are fitted, from its measurements."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.preprocessing import scale

from retinaq.shared.domain import Method
from retinaq.workers.arrays import Array
from retinaq.workers.artefact import pack
from retinaq.workers.features.group_lasso import select_groups
from retinaq.workers.features.ranking import rank_features
from retinaq.workers.grading.calibration import exceedance
from retinaq.workers.grading.kernel_machine import KernelMachine
from retinaq.workers.methods import METHODS
from retinaq.workers.methods.base import CALIBRATION, CUTS, MACHINE, NETWORK
from retinaq.workers.methods.dfir import GROUPS
from retinaq.workers.training.research import machines
from retinaq.workers.training.research.examples import Examples
from retinaq.workers.training.thresholds import choose_cuts

WINDOWS_KEPT = 4
FEATURES_KEPT = 12


def select_windows(training: Examples, count: int) -> Array:
    """The columns of `dfir`'s features that are kept: some windows' histograms, and the depth and spread."""
    histograms = scale(training.values[:, : len(GROUPS)].astype(float))
    windows = select_groups(histograms, training.grades.astype(float), GROUPS, count)
    return np.concatenate([np.flatnonzero(np.isin(GROUPS, windows)), np.arange(len(GROUPS), training.values.shape[1])])


def _fit_network(method: Method, training: Examples, folder: Path, seed: int) -> None:
    from retinaq.workers.training.research import networks  # the processes that measure need no TensorFlow

    trainers = {
        Method.BPN: networks.train_bpn,
        Method.LBACS_LSTM: networks.train_lstm,
        Method.BAYES_SVM: networks.train_c3d,
    }
    networks.export(trainers[method](training.values, training.above, seed), folder / NETWORK)


def _fit_machine(method: Method, training: Examples, seed: int) -> KernelMachine:
    if method is Method.DFIR:
        return machines.fit_ranker(training.values, select_windows(training, WINDOWS_KEPT), training.grades)
    best = rank_features(training.values, training.grades, seed)[:FEATURES_KEPT]
    return machines.fit_classifiers(training.values, best, training.above)


def fit_method(method: Method, measured: Examples, folder: Path, seed: int) -> None:
    """Each file is read back as serving reads it before the next is fitted, so the cuts hold for what is served."""
    served = METHODS[method](folder)
    if NETWORK in served.files:
        _fit_network(method, measured.split()[0], folder, seed)
    training, held = replace(measured, values=np.array([served.features(each) for each in measured.values])).split()
    if MACHINE in served.files:
        (folder / MACHINE).write_bytes(pack(_fit_machine(method, training, seed)._asdict()))
    scores = np.array([served.scores(features) for features in held.values])
    if method is Method.BAYES_SVM:
        calibration = machines.fit_bayes_rule(scores, held.grades)._asdict()
    else:
        calibration = machines.fit_platt(scores, held.above)
    (folder / CALIBRATION).write_bytes(pack(calibration))
    cuts = choose_cuts(exceedance(np.array([served.grade(features) for features in held.values])), held.rows)
    (folder / CUTS).write_text(cuts.model_dump_json(indent=1) + "\n", encoding="utf-8")
