"""Do findings survive a poor or a changed photograph? `python -m tests.benchmarks.robustness TABLE...`"""

from collections import Counter
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from retinaq.shared.domain import Status
from retinaq.workers.labels import read_sets
from retinaq.workers.process_pool import over_each
from tests.support.photograph_files import saved
from tests.support.spoiled_photographs import FLAWS, HARMLESS, other_pictures

STRENGTHS = 0.25, 0.5, 0.75  # "covered" at 0.75 is half of the picture


def assess(pipeline, rgb):
    return pipeline.assess(saved(rgb, "BMP")).assessment


def cleared(found):
    return found.status is Status.GRADED and found.macula_visible and not found.referable


def pixels(row, most=1100):
    picture = Image.open(row.path).convert("RGB")
    return np.asarray(picture.reduce(-(-picture.width // most)))


def spoiled(pipeline, row):
    rgb = pixels(row)
    found = {(flaw, each): assess(pipeline, spoil(rgb, each)) for flaw, spoil in FLAWS.items() for each in STRENGTHS}
    return {("untouched", 0): assess(pipeline, rgb)} | found


def changed(pipeline, row):
    rgb = pixels(row, 2200)
    return assess(pipeline, rgb), {name: assess(pipeline, change(rgb)) for name, change in HARMLESS.items()}


def spread(rows, count):
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))[:count]]


def main(tables: list[Path], fold: int = 0, eyes: int = 60, model_dir: Path | None = None):
    rows = [row for row in read_sets(tables) if row.fold == fold and row.good and row.grade is not None]
    severe = over_each(spoiled, spread([row for row in rows if row.grade >= 3], eyes), model_dir, "Spoiling")
    for case in severe[0]:
        found = [each[case] for each in severe]
        print(
            *case, f"cleared {sum(map(cleared, found))} of {len(found)};", dict(Counter(str(f.status) for f in found))
        )

    mixed = [row for grade in range(5) for row in spread([row for row in rows if row.grade == grade], eyes // 2)]
    pairs = over_each(changed, mixed, model_dir, "Changing")
    for name in HARMLESS:
        same = [np.mean([getattr(a, f) == getattr(b[name], f) for a, b in pairs]) for f in ("grade", "referable")]
        print(f"{name}: of {len(pairs)}, same grade {same[0]:.0%}, same referral {same[1]:.0%}")

    others = over_each(assess, list(other_pictures().values()), model_dir, "Other pictures")
    print("pictures of unseen kinds:", dict(Counter(str(found.status) for found in others)))


if __name__ == "__main__":
    typer.run(main)
