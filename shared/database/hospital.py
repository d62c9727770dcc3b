"""What hospital systems need: the cameras that may send, the changes that an EMR follows, and what a PACS was sent."""

import secrets
from enum import StrEnum, auto

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, String, Text, UniqueConstraint

from retinaq.shared.database.columns import Id, UtcDateTime, now, table, word


class ChangeKind(StrEnum):
    CHANGED = auto()
    MOVED = auto()  # to another patient or site
    MERGED = auto()  # into another case
    REMOVED = auto()  # by a correction that left nothing of it
    ERASED = auto()


def new_feed_key() -> str:
    return secrets.token_hex(8)


dicom_senders = table(
    "dicom_senders",
    Column("ae_title", String(16), nullable=False, unique=True),
    Column("site_id", ForeignKey("sites.id"), nullable=False),
    Column("address", Text),  # the IP address or network from which it may call; null for any
    Column("key", String(32), nullable=False, default=lambda: secrets.token_hex(16)),  # begins its batches' keys
    Column("created_at", UtcDateTime, nullable=False, default=now),
)

# Triggers on `episodes`, `patients` and `referrals` add the rows, and `retinaq.shared.changes` gives them positions.
# They hold ids alone and no foreign key, since they must outlast what they tell of.
case_changes = table(
    "case_changes",
    Column("kind", word(ChangeKind), nullable=False),
    Column("site_id", Id, nullable=False),  # where it was until this change
    Column("episode_id", Id, index=True),  # null for the end of a patient's record
    Column("patient_id", Id),  # only for the end of a patient's record
    Column("merged_into", Id),
    Column("position", BigInteger, index=True),
)

# One row, with id 1, written when it is first needed.
change_feed = table(
    "change_feed",
    Column("key", String(16), nullable=False, default=new_feed_key),  # in every cursor; a restore changes it
    Column("last_position", BigInteger, nullable=False, default=0),
)

# Each report, or notice of withdrawal, for one study in one PACS. The row is written before it is sent.
filings = table(
    "filings",
    Column("subscription_id", ForeignKey("subscriptions.id"), nullable=False),
    Column("episode_id", Id, nullable=False, index=True),  # no foreign key: the report of a merged case is withdrawn
    Column("job_id", ForeignKey("jobs.id"), nullable=False, index=True),  # the photograph that names the study
    Column("study_uid", String(64), nullable=False),
    Column("version", Integer, nullable=False),
    Column("digest", String(64)),  # of what the report says; null for a withdrawal
    Column("uid_root", String(48), nullable=False),  # begins the UID of each of its series and instances
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("sent_at", UtcDateTime),
    UniqueConstraint("subscription_id", "study_uid", "version"),
)
