"""Fit the parameters of `bpn`."""

from pathlib import Path

from retinaq.workers.methods.bpn.method import Bpn
from retinaq.workers.methods.bpn.network import train_bpn
from retinaq.workers.methods.common.examples import Examples
from retinaq.workers.methods.common.keras_fitting import export
from retinaq.workers.methods.common.parameter_fitting import calibrate_by_platt
from retinaq.workers.methods.common.published_method import NETWORK


def fit(measured: Examples, folder: Path, seed: int) -> None:
    training, held = measured.split()
    export(train_bpn(training.values, training.above, seed), folder / NETWORK)
    calibrate_by_platt(Bpn(folder), held)
