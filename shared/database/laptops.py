"""What a centre keeps for the sake of the laptops that push to it."""

from sqlalchemy import Column, ForeignKey, String, Text

from retinaq.shared.database.columns import UtcDateTime, now, table

# A laptop's word on a referral or an absent eye. It is taken once, and one that lowers an alarm waits for a clinician.
proposals = table(
    "proposals",
    Column("episode_id", ForeignKey("episodes.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("key", String(64), nullable=False),  # the same each time that it is pushed
    Column("source", String(64), nullable=False),  # stands for the laptop
    Column("user_id", ForeignKey("users.id"), nullable=False),  # whose token brought it
    Column("subject", String(16), nullable=False),  # "referral", "left" or "right"
    Column("value", String(16), nullable=False),  # an outcome, "absent" or "present"
    Column("action", String(16)),  # of the referral, as the laptop knew it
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
