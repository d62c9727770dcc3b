"""`retinaq train`: build a model folder from labelled photographs."""

import logging
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from retinaq.services.cli.evaluate import NotFundus, Tables
from retinaq.shared.domain import Method
from retinaq.shared.errors import OperatorError


class Part(StrEnum):
    SURVEY = "survey"
    DETAIL = "detail"
    MAGNIFIER = "magnifier"
    GRADER = "grader"
    TEACHER = "teacher"
    CALIBRATION = "calibration"  # every run ends with it, so it is named only to train nothing else


_SERVED = Part.SURVEY, Part.DETAIL, Part.MAGNIFIER, Part.GRADER


def train(
    tables: Tables,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The model folder to write. The same command resumes in it.")
    ],
    start: Annotated[
        Path | None, typer.Option("--from", help="The model folder to start from, in place of the shipped one.")
    ] = None,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Go on training the grader, or each --part, and calibrate.")
    ] = False,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Only refit the probabilities and thresholds.")
    ] = False,
    part: Annotated[list[Part] | None, typer.Option(help="Train only this part. May be repeated.")] = None,
    teacher: Annotated[
        Path | None,
        typer.Option(help="The --out of `--part teacher`. The grader and the detail network learn from it."),
    ] = None,
    method: Annotated[Method, typer.Option(help="Rebuild a research method instead.")] = Method.DEFAULT,
    not_fundus: NotFundus = None,
    leave_out: Annotated[list[str] | None, typer.Option(help="A set, or a value of `source`, to do without.")] = None,
    steps: Annotated[
        int | None, typer.Option(min=3, help="Steps for each network, in place of its own schedule.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train every network afresh, or fine-tune or recalibrate a model on a programme's own graded photographs."""
    from retinaq.workers.labels import REPORTING_FOLD, read_sets
    from retinaq.workers.model.folder import TEACHER, ModelFolder
    from retinaq.workers.training.run import Run

    if sum([fine_tune or bool(part or teacher), recalibrate, method is not Method.DEFAULT]) > 1:
        raise OperatorError("--recalibrate and --method each go alone, without --fine-tune, --part or --teacher.")
    library, extra = ("torch", "train-default") if method is Method.DEFAULT else ("keras", "train-methods")
    if not recalibrate and not find_spec(library):
        raise OperatorError(f'Training needs more libraries. In a clone of retinaq, run: pip install ".[{extra}]"')
    models = ModelFolder(start)
    models.check()
    if method is Method.DEFAULT and out.resolve() == models.path.resolve():
        raise OperatorError("--out must be another folder than the model to start from, which stays as it is.")
    if teacher and not (teacher / TEACHER).is_file():
        raise OperatorError(f"{teacher} holds no teacher. Train one with --part teacher.")
    rows = read_sets(tables) + read_sets(not_fundus or [], fundus=False)
    left_out = set(leave_out or ())
    if unknown := left_out - {name for row in rows for name in (row.source, row.subset)}:
        raise OperatorError(f"No set is named {', '.join(sorted(unknown))}.")
    rows = [row for row in rows if row.fold != REPORTING_FOLD and not left_out & {row.source, row.subset}]
    parts = () if recalibrate else tuple(part or ([Part.GRADER] if fine_tune else _SERVED))
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("retinaq").setLevel(logging.INFO)
    run = Run(rows, out, models.path, parts, fine_tune, steps, seed, teacher and teacher / TEACHER)
    if method is Method.DEFAULT:
        from retinaq.workers.training.default_model import train_default

        if comparison := train_default(run):
            typer.echo(comparison)
    else:
        from retinaq.workers.methods.training import train_method

        train_method(run, method)
    typer.echo(f"The model is in {out}. To serve it: retinaq up --model-dir {out}")
