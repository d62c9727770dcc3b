"""The referable AUC in what `retinaq screen` writes: `python -m tests.benchmarks.served_accuracy TABLE...`"""

import csv
import shutil
import subprocess
import tempfile
from pathlib import Path

import typer
from sklearn.metrics import roc_auc_score

from retinaq.workers.labels import REPORTING_FOLD, read_sets
from tests.support.stack import RETINAQ


def main(tables: list[Path]):
    for table in tables:
        rows = [row for row in read_sets([table]) if row.fold == REPORTING_FOLD and row.grade is not None]
        with tempfile.TemporaryDirectory() as scratch:
            folder, out = Path(scratch, "photographs"), Path(scratch, "results.csv")
            folder.mkdir()
            for row in rows:
                shutil.copy(row.path, folder)
            command = [*RETINAQ, "screen", folder, "--out", out, "--data-dir", Path(scratch, "data")]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            results = csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines())
            scores = {result["file"]: float(result["p_referable"] or 1) for result in results}  # no grade: referred
        auc = roc_auc_score([row.grade >= 2 for row in rows], [scores[row.path.name] for row in rows])
        print(f"{rows[0].source}: AUC {auc:.3f} on {len(rows)} photographs")


if __name__ == "__main__":
    typer.run(main)
