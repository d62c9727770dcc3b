"""Corrections that people made, with what it takes to undo them."""

from sqlalchemy import JSON, Column, ForeignKey, String

from retinaq.shared.database.columns import Id, UtcDateTime, now, table

corrections = table(
    "corrections",
    Column("site_id", ForeignKey("sites.id"), nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("operation", String(32), nullable=False),
    Column("from_episode", Id, index=True),  # no foreign keys: a correction may remove either episode
    Column("to_episode", Id, index=True),
    Column("lowered", JSON, nullable=False),  # the episodes whose tier it lowered
    # The patients' rows as they were. They hold particulars, so an erasure empties this.
    Column("before", JSON(none_as_null=True)),
    Column("after_digest", String(64), nullable=False),
    Column("undone_at", UtcDateTime),
)
