"""Fit the parameters of `lbacs-lstm`."""

from pathlib import Path

from retinaq.workers.methods.common.examples import Examples
from retinaq.workers.methods.common.keras_fitting import export
from retinaq.workers.methods.common.parameter_fitting import calibrate_by_platt
from retinaq.workers.methods.common.published_method import NETWORK
from retinaq.workers.methods.lbacs_lstm.method import LbacsLstm
from retinaq.workers.methods.lbacs_lstm.network import train_lstm


def fit(measured: Examples, folder: Path, seed: int) -> None:
    training, held = measured.split()
    export(train_lstm(training.values, training.above, seed), folder / NETWORK)
    calibrate_by_platt(LbacsLstm(folder), held)
