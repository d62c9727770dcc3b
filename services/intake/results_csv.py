"""results.csv, which the server and `retinaq screen` write alike."""

from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import create_model

from retinaq.services.intake.schemas import Job
from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import OUTCOMES, DmeRisk, Laterality, Status
from retinaq.shared.tables.writing import csv_lines

_OF_THE_JOB = ("file", "patient", "eye", "status", "reason")
_FINDINGS = ("grade", "dme", "p_referable", "p_severe", "severity", "flagged", "referable")
_LANDMARKS = ("disc_x", "disc_y", "fovea_x", "fovea_y")
_OF_THE_RESULT = (*_FINDINGS, *_LANDMARKS, "method", "model", "camera_profile")
COLUMNS = (*_OF_THE_JOB, *_OF_THE_RESULT)
_job_cells, _result_cells = attrgetter(*_OF_THE_JOB), attrgetter(*_OF_THE_RESULT)

_FIELDS: dict[str, Any] = {name: (field.annotation, field.default) for name, field in Assessment.model_fields.items()}
BriefResult: Any = create_model("BriefResult", **{name: _FIELDS[name] for name in (*_OF_THE_RESULT, "eye")})
"""Of a stored assessment, only what the table needs. Reading its features too would take most of the time."""


class BriefJob(NamedTuple):
    id: int
    file: str
    patient: str | None
    eye: Laterality | None
    status: Status
    reason: str
    result: Any


def urgency(job: Job | BriefJob) -> tuple[int, float, str, int]:
    """Sorts files as the worklist sorts patients. What could not be graded comes before what is healthy."""
    result = job.result
    if result and result.flagged:
        rank = 0
    elif result and result.referable:
        rank = 1 if result.dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER else 2
    else:
        rank = 4 if job.status is Status.GRADED else 3
    severity = result.severity if result and result.severity is not None else float("-inf")
    return rank, -severity, job.file, job.id


def results_csv(jobs: Iterable[Job | BriefJob]) -> Iterator[str]:
    rows = sorted((urgency(job), _row(job)) for job in jobs)
    return csv_lines(chain([COLUMNS], (row for _, row in rows)))


def _row(job: Job | BriefJob) -> list[object]:
    if job.result is None:  # a file that has not been looked at yet is neither flagged nor known not to be
        blank = dict.fromkeys(("flagged", "referable"), False) if job.status in OUTCOMES else {}
        return [*_job_cells(job), *map(blank.get, _OF_THE_RESULT)]
    found = zip(_OF_THE_RESULT, _result_cells(job.result), strict=True)
    return [*_job_cells(job), *[_rounded(name, value) if type(value) is float else value for name, value in found]]


def _rounded(column: str, value: float) -> float:
    return round(value, 1) if column in _LANDMARKS else float(f"{value:.7g}")
