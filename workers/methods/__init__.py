"""The four published methods, for research. Each folder holds a paper's steps, its training and its weights."""

from importlib.resources import files
from pathlib import Path

from retinaq.shared.domain import Method
from retinaq.workers.methods.bayes_svm.method import BayesSvm
from retinaq.workers.methods.bpn.method import Bpn
from retinaq.workers.methods.common.published_method import PublishedMethod
from retinaq.workers.methods.dfir.method import Dfir
from retinaq.workers.methods.lbacs_lstm.method import LbacsLstm

METHODS: dict[Method, type[PublishedMethod]] = {
    Method.LBACS_LSTM: LbacsLstm,
    Method.BAYES_SVM: BayesSvm,
    Method.DFIR: Dfir,
    Method.BPN: Bpn,
}


def package_of(method: Method) -> str:
    return f"{__name__}.{method.name.lower()}"


def load(method: Method, folder: Path | None = None) -> PublishedMethod:
    """With the parameters in a model folder if it has this method's, and else with the shipped ones."""
    if folder and (folder / method).is_dir():
        return METHODS[method](folder / method)
    return METHODS[method](Path(str(files(package_of(method)))) / "weights")
