"""Evaluate methods on labelled photographs, and write the report."""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import jinja2

from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import Method
from retinaq.shared.tables.writing import csv_lines
from retinaq.workers.evaluation import plots
from retinaq.workers.evaluation.figures import Figures, measure
from retinaq.workers.evaluation.trial import Trial, run_trial
from retinaq.workers.evaluation.verdict import verdict
from retinaq.workers.labels import Labelled
from retinaq.workers.process_pool import over_each

EVERY_SET = "all"
_FOUND = (
    "status",
    "reason",
    "grade",
    "dme",
    "p_referable",
    "p_severe",
    "severity",
    "flagged",
    "referable",
    "method",
    "model",
)


def evaluate(
    rows: Sequence[Labelled], methods: Sequence[Method], model_dir: Path | None, out: Path
) -> dict[str, dict[Method, Figures]]:
    """Write `report.html`, `figures.json` and `photographs.csv` in `out`. Returns the figures by set and method."""
    out.mkdir(parents=True, exist_ok=True)
    trials = {
        method: over_each(partial(run_trial, method), rows, model_dir, f"Evaluating {method}") for method in methods
    }
    names = list(dict.fromkeys(row.set_name for row in rows))
    figures = {
        name: {
            method: measure([t for t in done if name in (EVERY_SET, t.row.set_name)]) for method, done in trials.items()
        }
        for name in ([EVERY_SET, *names] if len(names) > 1 else names)
    }
    (out / "figures.json").write_text(json.dumps(figures, default=asdict, indent=1), encoding="utf-8")
    (out / "report.html").write_text(_page(figures, trials), encoding="utf-8")
    table = [
        (
            t.row.set_name,
            str(t.row.path),
            t.row.grade,
            t.row.dme,
            *t.assessment.model_dump(mode="json", include=set(_FOUND)).values(),
        )
        for done in trials.values()
        for t in done
    ]
    header = ("set", "file", "true_grade", "true_dme", *(name for name in Assessment.model_fields if name in _FOUND))
    (out / "photographs.csv").write_text("".join(csv_lines([header, *table])), encoding="utf-8", newline="")
    return figures


def _page(figures: dict[str, dict[Method, Figures]], trials: dict[Method, list[Trial]]) -> str:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    with_grade = {method: [trial for trial in done if trial.row.grade is not None] for method, done in trials.items()}
    page = environment.get_template("report.html")
    return page.render(figures=figures, trials=with_grade, plots=plots, verdict=verdict)
