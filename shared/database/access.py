"""Who may do what, and who did what."""

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Index, String, Text

from retinaq.shared.database.columns import Id, UtcDateTime, now, table

users = table(
    "users",
    Column("username", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),  # as printed on letters
    Column("password_hash", Text, nullable=False),
    Column("roles", JSON, nullable=False),
    Column("all_sites", Boolean, nullable=False, default=False),
    Column("site_ids", JSON, nullable=False, default=list),
    Column("active", Boolean, nullable=False, default=True),
    Column("created_at", UtcDateTime, nullable=False, default=now),
)

# API tokens and browser sessions. Only a hash of each secret is kept.
credentials = table(
    "credentials",
    Column("user_id", ForeignKey("users.id"), nullable=False, index=True),
    Column("digest", String(64), nullable=False, unique=True),
    Column("is_session", Boolean, nullable=False),
    Column("label", Text, nullable=False, default=""),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("used_at", UtcDateTime),
    Column("expires_at", UtcDateTime),
    Column("revoked_at", UtcDateTime),
)

sign_in_attempts = table(
    "sign_in_attempts",
    Column("at", UtcDateTime, nullable=False, default=now),
    Column("username_digest", String(64), nullable=False, index=True),  # people type passwords into the wrong box
    Column("address", Text, nullable=False, index=True),
)

# A trigger refuses every change. Rows hold bare ids and no patient's details, so they can outlast an erasure.
audit_log = table(
    "audit_log",
    Column("at", UtcDateTime, nullable=False, default=now),
    Column("user_id", Id),
    Column("credential_id", Id),
    Column("address", Text),
    Column("action", String(64), nullable=False),
    Column("site_id", Id),
    Column("episode_id", Id),
    Column("detail", JSON, nullable=False, default=dict),
    Index("ix_audit_log_episode", "episode_id", "id"),
    Index("ix_audit_log_user", "user_id", "id"),
)
