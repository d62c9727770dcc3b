"""Each check of a camera's thresholds, and each change to them. Those in force are in the camera's profile."""

from enum import StrEnum, auto

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Text

from retinaq.shared.database.columns import UtcDateTime, now, table, word


class Cause(StrEnum):
    CHECK = auto()  # someone asked; it holds only once an administrator activates it
    MISSES = auto()  # lowered by itself
    MERGE = auto()
    PUSH = auto()  # taken from a laptop or from its centre


calibrations = table(
    "calibrations",
    Column("camera_id", ForeignKey("cameras.id"), nullable=False, index=True),
    Column("model", Text, nullable=False),  # whose scores the thresholds are for
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("cause", word(Cause), nullable=False),
    Column("proposal", JSON, nullable=False),  # a `Proposal`
    Column("activated_at", UtcDateTime),
    Column("replaced", JSON(none_as_null=True)),  # the `Thresholds` that held until then; null for the model's own
    Column("undone_at", UtcDateTime),
    # Set with a change that lowers a threshold, until the unread patients have been triaged again.
    Column("owes_triage", Boolean, nullable=False, default=False, index=True),
    Column("raised_patients", Integer, nullable=False, default=0),
)
