"""Fit the parameters of `dfir`."""

from pathlib import Path

import numpy as np
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from retinaq.workers.arrays import Array
from retinaq.workers.artefact import pack
from retinaq.workers.methods.common.examples import Examples
from retinaq.workers.methods.common.kernel_machine import KernelMachine
from retinaq.workers.methods.common.machine_fitting import fit_machine, whitening
from retinaq.workers.methods.common.parameter_fitting import calibrate_by_platt
from retinaq.workers.methods.common.published_method import MACHINE
from retinaq.workers.methods.dfir.group_lasso import select_groups
from retinaq.workers.methods.dfir.method import GROUPS, Dfir

WINDOWS_KEPT = 4


def select_windows(training: Examples, count: int) -> Array:
    """The columns of `dfir`'s features that are kept: some windows' histograms, and the depth and spread."""
    histograms = scale(training.values[:, : len(GROUPS)].astype(float))
    windows = select_groups(histograms, training.grades.astype(float), GROUPS, count)
    return np.concatenate([np.flatnonzero(np.isin(GROUPS, windows)), np.arange(len(GROUPS), training.values.shape[1])])


def fit_ranker(table: Array, columns: Array, grades: Array) -> KernelMachine:
    """Support vector regression of the grade."""
    model = SVR(kernel="precomputed", C=2, epsilon=0.4)
    return fit_machine([model], table, columns, grades[:, None], whitening(table[:, columns], shrinkage=0.5, width=4))


def fit(measured: Examples, folder: Path, seed: int) -> None:
    training, held = measured.split()
    machine = fit_ranker(training.values, select_windows(training, WINDOWS_KEPT), training.grades)
    (folder / MACHINE).write_bytes(pack(machine._asdict()))
    calibrate_by_platt(Dfir(folder), held)
