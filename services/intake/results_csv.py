"""results.csv, which the server and `retinaq screen` write alike."""

from collections.abc import Iterable, Iterator

from retinaq.services.intake.schemas import Job
from retinaq.shared.domain import OUTCOMES, DmeRisk, Status
from retinaq.shared.tables.writing import csv_lines

_OF_THE_JOB = ("file", "patient", "eye", "status", "reason")
_FINDINGS = ("grade", "dme", "p_referable", "p_severe", "severity", "flagged", "referable")
_LANDMARKS = ("disc_x", "disc_y", "fovea_x", "fovea_y")
_OF_THE_RESULT = (*_FINDINGS, *_LANDMARKS, "method", "model", "camera_profile")
COLUMNS = (*_OF_THE_JOB, *_OF_THE_RESULT)


def urgency(job: Job) -> tuple[int, float, str, int]:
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


def results_csv(jobs: Iterable[Job]) -> Iterator[str]:
    rows = sorted((urgency(job), _row(job)) for job in jobs)
    return csv_lines([COLUMNS, *(row for _, row in rows)])


def _row(job: Job) -> list[object]:
    # A file that has not been looked at yet is neither flagged nor known not to be.
    blank = dict.fromkeys(("flagged", "referable"), False) if job.status in OUTCOMES else {}
    found = dict(job.result) if job.result else blank
    return [
        *(getattr(job, name) for name in _OF_THE_JOB),
        *(_rounded(name, found.get(name)) for name in _OF_THE_RESULT),
    ]


def _rounded(column: str, value: object) -> object:
    if not isinstance(value, float):
        return value
    return round(value, 1) if column in _LANDMARKS else float(f"{value:.7g}")
