"""Rebuild a published method from labelled photographs."""

import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from retinaq.shared.domain import Method
from retinaq.workers.labels import Labelled
from retinaq.workers.model_folder import ModelFolder
from retinaq.workers.running import over_each
from retinaq.workers.training.research.examples import Examples, choose_rows, measure_row
from retinaq.workers.training.research.recipes import fit_method


def train_method(method: Method, rows: Sequence[Labelled], models: ModelFolder, out: Path, seed: int) -> None:
    """Write the parameters in `out/<method>`. Those already there stay until the new ones are whole."""
    rows = choose_rows(rows, seed)
    measured = over_each(partial(measure_row, method), rows, models.path, f"Measuring for {method}")
    with tempfile.TemporaryDirectory() as draft:
        fit_method(method, Examples.of(rows, measured), Path(draft), seed)
        shutil.copytree(draft, out / method, dirs_exist_ok=True, copy_function=shutil.copyfile)
    shutil.copymode(out, out / method)  # a temporary folder is private
