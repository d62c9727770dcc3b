"""How good are the thresholds that a programme learns from its readings, when its camera shifts the scores?

Each draw takes patients, with replacement, from half of the set. Only the uncleared and a 10% audit are read. What is
learned is tried on the other half. The halves are dealt anew for every draw, unless `--split` fixes them.

python -m tests.benchmarks.thresholds TABLE [--model-dir DIR] [--scores FILE.npz] [--split SEED]
"""

from functools import partial
from pathlib import Path

import numpy as np
import typer

from retinaq.shared.domain import Method
from retinaq.workers.evaluation.trial import run_trial
from retinaq.workers.labels import read_sets
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.process_pool import over_each
from tests.support.simulated_programme import Population, thresholds_learned


def scored(table, model_dir, kept):
    """Each graded photograph is one patient. Scores that were `kept` are used only for the model that gave them."""
    version = ModelFolder(model_dir).version
    if kept and kept.exists() and np.load(kept)["model"] == version:
        return Population(*np.load(kept)["columns"])
    rows = [row for row in read_sets([table]) if row.grade is not None]
    trials = over_each(partial(run_trial, Method.DEFAULT), rows, model_dir, "Scoring")
    found = [(trial.assessment, trial.row.grade) for trial in trials if trial.graded]
    columns = np.array([(each.p_referable, each.p_severe, grade, each.dme or 0) for each, grade in found]).T
    if kept:
        np.savez(kept, model=version, columns=columns)
    return Population(*columns)


def one_draw(everyone, model, size, seed, split):
    """Sensitivity and specificity under the model's, the learned, the first half's best and the other half's best."""
    order = np.random.default_rng([0, seed if split is None else split]).permutation(len(everyone.grade))
    ours, others = (everyone[half] for half in np.array_split(order, 2))
    drawn = ours[np.random.default_rng([1, seed]).integers(len(ours.grade), size=size)]
    tried = model, thresholds_learned(drawn.as_read(model, seed=seed), model), ours.best(), others.best()
    return [(others.sensitivity(thresholds), others.specificity(thresholds)) for thresholds in tried]


def main(
    table: Path, model_dir: Path | None = None, scores: Path | None = None, draws: int = 200, split: int | None = None
):
    everyone, model = scored(table, model_dir, scores), ModelFolder(model_dir).calibration.cuts.thresholds
    print(f"{'':26}sensitivity  specificity  draws with 0.92  specificity lost")

    def show(name, found, column):
        sensitivity, specificity = found[:, column].T
        safe, lost = np.mean(sensitivity >= 0.92), np.mean(found[:, -1, 1] - specificity)
        print(f"{name:26}{sensitivity.mean():11.3f}{specificity.mean():13.3f}{safe:17.3f}{lost:18.3f}")

    for shift in (-2, -1, 1, 2):
        for size in (150, 500):
            found = np.array([one_draw(everyone.shifted(shift), model, size, seed, split) for seed in range(draws)])
            show(f"logit {shift:+}, {size} patients", found, 1)
        show(f"logit {shift:+}, model's own", found, 0)
    show("every grade known", found, 2)
    show("best for the other half", found, 3)


if __name__ == "__main__":
    typer.run(main)
