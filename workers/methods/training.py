"""Rebuild a published method from labelled photographs."""

import shutil
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

from retinaq.shared.domain import Method
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.workers.arrays import Array
from retinaq.workers.enhancement.field_of_view import Field, read_field
from retinaq.workers.labels import LabelError, Labelled
from retinaq.workers.methods import load, package_of
from retinaq.workers.methods.common.examples import Examples, choose_rows
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.process_pool import over_each
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.training.run import Run


def anatomy_of(field: Field, models: ModelFolder) -> Anatomy:
    return Anatomy.seen_by(models.survey, field.pixels, field.outline)


def measure_row(method: Method, pipeline: Pipeline, row: Labelled) -> Array:
    try:
        field = read_field(row.path.read_bytes())
    except UnreadablePhotograph as error:
        raise LabelError(f"{row.path}: {error}") from None
    steps, anatomy = load(method), anatomy_of(field, pipeline.models)
    return steps.measure(steps.segment(steps.enhance(field), anatomy), anatomy)


def fit_method(method: Method, measured: Examples, folder: Path, seed: int) -> None:
    """Each paper's `training` is imported only now, since the processes that measure need no TensorFlow."""
    import_module(f"{package_of(method)}.training").fit(measured, folder, seed)


def train_method(run: Run, method: Method) -> None:
    """Write the parameters in `<out>/<method>`. Those already there stay until the new ones are whole."""
    rows = choose_rows([row for row in run.rows if row.fundus], run.seed)
    measured = over_each(partial(measure_row, method), rows, run.start, f"Measuring for {method}")
    with tempfile.TemporaryDirectory() as draft:
        fit_method(method, Examples.of(rows, measured), Path(draft), run.seed)
        if run.out.resolve() != run.start.resolve():
            run.copy_start()
        shutil.copytree(draft, run.out / method, dirs_exist_ok=True, copy_function=shutil.copyfile)
    shutil.copymode(run.out, run.out / method)  # a temporary folder is private
