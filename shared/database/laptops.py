"""What a centre keeps for the sake of the laptops that push to it."""

from sqlalchemy import JSON, Column, ForeignKey, String, Text

from retinaq.shared.database.columns import UtcDateTime, now, table

# A laptop's word on a referral, an eye or a patient. It is taken once, and waits for a clinician if it lowers an alarm.
proposals = table(
    "proposals",
    Column("episode_id", ForeignKey("episodes.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("key", String(64), nullable=False),  # the same each time that it is pushed
    Column("source", String(64), nullable=False),  # stands for the laptop
    Column("user_id", ForeignKey("users.id"), nullable=False),  # whose token brought it
    Column("subject", String(16), nullable=False),
    Column("value", String(16), nullable=False),  # such as an outcome, or "absent"
    Column("action", String(16)),  # of the referral, as the laptop knew it
    Column("detail", JSON, nullable=False, default=dict, server_default="{}"),  # what else came with the value
    Column("made_at", UtcDateTime, nullable=False),
    Column("settled_at", UtcDateTime, index=True),
)

# Keyed digests of erased patients' files and IDs, by which a push is kept from restoring them.
erased_marks = table(
    "erased_marks",
    Column("digest", String(64), nullable=False, index=True),
    Column("name_digest", Text),  # tells them from someone else under the same ID
    Column("erased_at", UtcDateTime, nullable=False, default=now),
)
