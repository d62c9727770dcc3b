"""Whether an update would take anything out of a backup. Only an erasure may."""

import sqlite3
from contextlib import closing
from pathlib import Path

from retinaq.services.operations.erasure import ERASURE

# The earlier snapshot may be of any released version, so these name only columns that the first one had.
_ERASED_JOBS = """
    CREATE TEMP TABLE erased AS
    WITH erasures AS (SELECT detail FROM main.audit_log WHERE action = :erasure)
    SELECT value AS id FROM erasures, json_each(erasures.detail, '$.jobs')
    UNION  -- version 0.1.0 recorded the patient alone
    SELECT jobs.id FROM earlier.jobs AS jobs JOIN earlier.episodes AS episodes ON episodes.id = jobs.episode_id
    WHERE episodes.patient_id IN (SELECT json_extract(detail, '$.patient_id') FROM erasures)
"""
# A restored database gives out the same ids again, so a row is known by more than its id. Every reading, correction
# and outcome has an entry in the audit log, from which not even an erasure takes any.
_KEPT = {
    "batches": ("batches", ("key",), "TRUE"),
    "files": ("jobs", ("sha256", "original_key"), "old.id NOT IN erased"),
    "results": ("results", ("job_id", "created_at"), "old.job_id NOT IN erased"),
    "readings and other audited acts": ("audit_log", ("at", "action"), "TRUE"),
}


def losses(earlier: Path, later: Path) -> list[str]:
    """What one snapshot has and the other lacks, such as "6 files". Damage raises `sqlite3.DatabaseError`."""
    lost = []
    with closing(sqlite3.connect(later)) as both:
        both.execute("ATTACH ? AS earlier", [str(earlier)])
        both.execute(_ERASED_JOBS, {"erasure": ERASURE})
        for name, (table, columns, must_stay) in _KEPT.items():
            same = " AND ".join(f'new."{column}" IS old."{column}"' for column in ("id", *columns))
            missing = f"{must_stay} AND NOT EXISTS (SELECT 1 FROM main.{table} AS new WHERE {same})"
            if count := both.execute(f"SELECT count(*) FROM earlier.{table} AS old WHERE {missing}").fetchone()[0]:
                lost.append(f"{count} of its {name}")
    return lost
