"""What the workers concluded. A trigger refuses any change to a row."""

from typing import Any

from sqlalchemy import Boolean, Column, Float, ForeignKey, Integer, SmallInteger, String, Text, UniqueConstraint

from retinaq.shared.database.columns import Id, UtcDateTime, now, table, word
from retinaq.shared.domain import Laterality, Method, Status

# Copies of the assessment's fields of the same names, for queries.
_SUMMARY: tuple[Column[Any], ...] = (
    Column("status", word(Status), nullable=False),
    Column("method", word(Method), nullable=False),
    Column("model", Text, nullable=False),
    Column("grade", SmallInteger),
    Column("dme", SmallInteger),
    Column("severity", Float),
    Column("flagged", Boolean, nullable=False),
    Column("referable", Boolean, nullable=False),
    Column("other_disease", Text, nullable=False),
    Column("eye", word(Laterality)),
    Column("eye_confident", Boolean, nullable=False),
    Column("macula_visible", Boolean, nullable=False),
)
SUMMARY_FIELDS = tuple(column.name for column in _SUMMARY)

results = table(
    "results",
    Column("job_id", ForeignKey("jobs.id"), nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("pictures_key", String(64)),
    Column("profile_id", Id),  # the version of its camera's profile under which it was graded
    *_SUMMARY,
    Column("assessment", Text, nullable=False),  # an `Assessment` as JSON
    UniqueConstraint("job_id", "attempt"),
)
