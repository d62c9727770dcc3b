"""The four published methods. Each joins steps from the stage folders to the parameters that it was trained to."""

from pathlib import Path

from retinaq.shared.domain import Method
from retinaq.workers.methods.base import PublishedMethod
from retinaq.workers.methods.bayes_svm import BayesSvm
from retinaq.workers.methods.bpn import Bpn
from retinaq.workers.methods.dfir import Dfir
from retinaq.workers.methods.lbacs_lstm import LbacsLstm
from retinaq.workers.model_folder import SHIPPED

METHODS: dict[Method, type[PublishedMethod]] = {
    Method.LBACS_LSTM: LbacsLstm,
    Method.BAYES_SVM: BayesSvm,
    Method.DFIR: Dfir,
    Method.BPN: Bpn,
}


def load(method: Method, folder: Path = SHIPPED) -> PublishedMethod:
    """With the parameters in a model folder if it has this method's, and else with the shipped ones."""
    return METHODS[method]((folder if (folder / method).is_dir() else SHIPPED) / method)
