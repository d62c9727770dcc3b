"""One row for each episode."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from sqlalchemy import ColumnElement, Connection, Text, cast, select

from retinaq.services.worklist.reports import AUTOMATED, Report
from retinaq.shared.database.register import episodes
from retinaq.shared.register.details import year_of_birth
from retinaq.shared.tables.writing import csv_lines
from retinaq.shared.triage.care import REPORT
from retinaq.shared.triage.decision import EyeResult
from retinaq.shared.triage.evidence import SIDES
from retinaq.shared.triage.eyes import model_eye
from retinaq.shared.triage.marks import PatientStatus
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
_OF_THE_REFERRAL = ("hospital", "appointment_on", "attendance", *REPORT, "escalated")
_HEADER = (
    "case",
    *_PARTICULARS,
    *(f"{side}_{name}" for side in SIDES for name in EyeReading.model_fields),
    *(f"model_{side}_grade" for side in SIDES),
    *("action", "due_on", "outcome", "reader", "read_on", "other_findings", "note"),
    *("birth_year", "history", "steps", "programme_id"),
    *_OF_THE_REFERRAL,
    *("patient_status", "next_screening_on"),
)


def note_headings(connection: Connection, conditions: Sequence[ColumnElement[bool]]) -> list[str]:
    """The other columns that these episodes' registers had."""
    noted = select(episodes.c.notes).where(*conditions, cast(episodes.c.notes, Text) != "{}")
    return sorted(
        {heading for notes in connection.scalars(noted.execution_options(yield_per=2000)) for heading in notes}
    )


def screenings_csv(reports: Iterable[Report], headings: Sequence[str]) -> Iterator[str]:
    """Each of the register's `headings` is a further column. One that has the name of one of ours is marked."""
    yield "\ufeff"  # without it, Excel garbles names in any other script
    header = [*_HEADER, *(f"{heading} (register)" if heading.lower() in _HEADER else heading for heading in headings)]
    rows = ([*_row(report), *map(report.episode.notes.get, headings)] for report in reports)
    yield from csv_lines(chain([header], rows))


def screening_of(report: Report) -> dict[str, object]:
    """The case's row, by heading. The register's other columns are under `register`."""
    return dict(zip(_HEADER, _row(report), strict=True)) | {"register": report.episode.notes}


def _row(report: Report) -> list[object]:
    decision, review = report.decision, report.review
    return [
        report.episode.id,
        *(getattr(report.episode, name) for name in _PARTICULARS),
        *(value for side in SIDES for value in _eye(decision.eyes[side])),
        *(model_eye(report.photographs, side).grade for side in SIDES),
        decision.action,
        report.due_on,
        decision.referral and decision.referral.outcome,
        *([review.reader, review.created_at.date()] if review else [AUTOMATED, None]),
        "; ".join(decision.other_findings),
        "; ".join(decision.notes),
        year_of_birth(report.episode),
        "; ".join(decision.concerns),
        "; ".join(decision.steps),
        report.episode.programme_id,
        *(decision.referral and getattr(decision.referral, name) for name in _OF_THE_REFERRAL),
        decision.presence.status,
        decision.next_screening(report.rules, report.episode.started_on)
        if decision.presence.status is PatientStatus.ACTIVE
        else None,
    ]


def _eye(result: EyeResult) -> Iterable[object]:
    return (dict(result.reading) | ({"gradability": "missing"} if result.missing else {})).values()
