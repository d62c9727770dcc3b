"""One row for each episode."""

from collections.abc import Iterable, Iterator
from itertools import chain

from retinaq.services.worklist.reports import AUTOMATED, Report
from retinaq.services.worklist.suggestion import SIDES, suggest
from retinaq.shared.tables.writing import csv_lines
from retinaq.shared.triage.evidence import History
from retinaq.shared.triage.reading import EyeReading

_PARTICULARS = (
    "site",
    "patient",
    "name",
    "sex",
    "birth_date",
    "phone",
    "file",
    "started_on",
    "tier",
    "reason",
    "state",
)
_HEADER = (
    "case",
    *_PARTICULARS,
    *(f"{side}_{name}" for side in SIDES for name in EyeReading.model_fields),
    *(f"model_{side}_grade" for side in SIDES),
    *("action", "due_on", "outcome", "reader", "read_on", "other_findings", "note"),
)


def screenings_csv(reports: Iterable[Report]) -> Iterator[str]:
    yield "\ufeff"  # without it, Excel garbles names in any other script
    yield from csv_lines(chain([_HEADER], map(_row, reports)))


def _row(report: Report) -> list[object]:
    review, eyes, model = report.review, report.eyes, suggest(report.photographs, History())
    read = [review.reader, review.created_at.date(), "; ".join(review.other_findings), review.note] if review else None
    return [
        report.episode.id,
        *(getattr(report.episode, name) for name in _PARTICULARS),
        *(value for side in SIDES for _, value in eyes[side]),
        *(model[side].grade for side in SIDES),
        report.action,
        report.due_on,
        report.referral and report.referral.outcome,
        *(read or [AUTOMATED, None, None, None]),
    ]
