"""What dust costs on a camera never seen, and whether an unfit picture clears a healthy eye there.

python -m tests.benchmarks.outside_camera TABLE...
"""

from collections import Counter
from pathlib import Path

import numpy as np
import typer

from retinaq.workers.labels import read_sets
from retinaq.workers.process_pool import over_each
from tests.benchmarks.robustness import assess, cleared, pixels, spread
from tests.support.spoiled_photographs import UNFIT, dusty


def clean_and_dusty(pipeline, numbered):
    seed, row = numbered
    rgb = pixels(row)
    return cleared(assess(pipeline, rgb)), cleared(assess(pipeline, dusty(rgb, seed)))


def made_unfit(pipeline, row):
    rgb = pixels(row)
    found = assess(pipeline, rgb)
    landmarks = np.array([[found.disc_x, found.disc_y], [found.fovea_x, found.fovea_y]])
    return {name: assess(pipeline, change(rgb, *landmarks)) for name, change in UNFIT.items()}


def main(tables: list[Path], fold: int = 0, eyes: int = 40, model_dir: Path | None = None):
    rows = [row for row in read_sets(tables) if row.fold == fold and row.good and row.grade in (0, 1)]
    pairs = np.array(over_each(clean_and_dusty, list(enumerate(rows)), model_dir, "Dusting"))
    print("Of {} eyes below grade 2, cleared: {:.3f} clean, {:.3f} with 20 specks".format(len(rows), *pairs.mean(0)))
    healthy = spread([row for row, (was_cleared, _) in zip(rows, pairs, strict=True) if was_cleared], eyes)
    results = over_each(made_unfit, healthy, model_dir, "Making unfit")
    for name in UNFIT:
        found = [each[name] for each in results]
        reasons = Counter(each.reason.split(":")[0] for each in found)
        print(f"{name}: cleared {sum(map(cleared, found))} of {len(found)};", dict(reasons))


if __name__ == "__main__":
    typer.run(main)
