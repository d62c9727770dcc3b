"""Vessel Dice on blurred, shrunken copies of a set: `python -m tests.benchmarks.small_vessels TABLE SOURCE`."""

import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from retinaq.shared.domain import Layer, Method
from retinaq.workers.evaluation.figures import dice
from retinaq.workers.evaluation.trial import run_trial
from retinaq.workers.labels import read_sets
from retinaq.workers.pipeline import Pipeline


def shrunken(path, width):
    picture = cv2.imread(str(path))
    return cv2.resize(picture, (width, round(width * len(picture) / picture.shape[1])), interpolation=cv2.INTER_AREA)


def main(table: Path, source: str, width: int = 700, blur: float = 1.0, model_dir: Path | None = None):
    pipeline, scores = Pipeline(model_dir), []
    with tempfile.TemporaryDirectory() as scratch:
        photograph, mask = Path(scratch, "eye.jpg"), Path(scratch, "vessels.png")
        for row in (row for row in read_sets([table]) if row.subset == source):
            cv2.imwrite(str(photograph), cv2.GaussianBlur(shrunken(row.path, width), (0, 0), blur))
            cv2.imwrite(str(mask), cv2.inRange(shrunken(row.masks[Layer.VESSELS], width), (128,) * 3, (255,) * 3))
            trial = run_trial(Method.DEFAULT, pipeline, replace(row, path=photograph, masks={Layer.VESSELS: mask}))
            scores.append(dice(trial.tallies[Layer.VESSELS][None]))
    print(f"Dice on {len(scores)} photographs, {width} px wide: {np.mean(scores):.3f}")


if __name__ == "__main__":
    typer.run(main)
