"""What clinicians decided, what became of the patients, and the programme's own rules and words."""

import secrets

from sqlalchemy import JSON, Boolean, Column, Date, Float, ForeignKey, Index, Integer, SmallInteger, String, Text, false

from retinaq.shared.database.columns import Id, UtcDateTime, now, table, word
from retinaq.shared.domain import Tier

# One row, with id 1, written when it is first needed.
programme = table(
    "programme",
    Column("rules", JSON, nullable=False, default=dict),
    Column("audit_key", String(64), nullable=False, default=lambda: secrets.token_hex(32)),
    Column("first_pushed_at", UtcDateTime),  # from then on this is a laptop, whose centre sends patients' messages
)

wordings = table(
    "wordings",
    Column("language", String(35), nullable=False, unique=True),
    Column("wording", JSON, nullable=False),
)

# A trigger refuses any change to a row but to its episode: a reader who changes their mind adds another.
reviews = table(
    "reviews",
    Column("episode_id", ForeignKey("episodes.id"), nullable=False, index=True),
    Column("user_id", ForeignKey("users.id"), nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("read_round", Integer, nullable=False),
    Column("step", String(16), nullable=False),  # what the episode was waiting for
    Column("reading", Text, nullable=False),  # a `Reading` as JSON
    Column("other_findings", JSON, nullable=False, default=list),
    Column("note", Text, nullable=False, default=""),
    Column("earlier_notes", JSON, nullable=False, default=list, server_default="[]"),  # carried over to the letter
    # For a reading that was made on another installation. Its `user_id` is whoever brought it, and its round is 0.
    Column("key", String(64), index=True),
    Column("reader_name", Text),
    Column("unconfirmed", Boolean, nullable=False, default=False, server_default=false()),  # it may lower no alarm
    # Copies from the reading, and the model's view at that moment, for queries.
    Column("referable", Boolean, nullable=False),
    Column("left_grade", SmallInteger),
    Column("right_grade", SmallInteger),
    Column("model_left_grade", SmallInteger),
    Column("model_right_grade", SmallInteger),
    Column("model_referable", Boolean, nullable=False),
    Column("tier", word(Tier), nullable=False),  # in which it waited
    Column("waited_hours", Float, nullable=False),
    Column("late", Boolean, nullable=False),
    Column("needed_reader", Boolean),  # for more than the audit draw; null where that was not recorded
    Column("answer_hidden", Boolean, nullable=False, default=False, server_default=false()),  # the model's
)

# What the latest readings say of each photograph. It goes where the photograph goes, and is erased only with it.
findings = table(
    "findings",
    Column("job_id", ForeignKey("jobs.id"), nullable=False, index=True),
    Column("finding", JSON, nullable=False),  # a `Finding`
)

referrals = table(
    "referrals",
    Column("episode_id", ForeignKey("episodes.id"), nullable=False, index=True),
    Column("review_id", Id, nullable=False),  # no foreign key: it may be erased with a photograph's former patient
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("action", String(16), nullable=False),
    Column("due_on", Date, nullable=False),
    Column("outcome", String(16), nullable=False, default="open"),
    Column("closed_at", UtcDateTime),
    Column("hospital", Text),
    Column("appointment_on", Date),
    Column("missed", Boolean, nullable=False, default=False, server_default=false()),
    Column("attended_on", Date),
    Column("hospital_left_grade", SmallInteger),
    Column("hospital_right_grade", SmallInteger),
    Column("treatment", String(32)),
    Column("escalation_closed", Boolean, nullable=False, default=False, server_default=false()),
    Index("ix_referrals_calls", "outcome", "due_on", "id"),
)

# Each try at reaching a patient, about a referral or a recall.
calls = table(
    "calls",
    Column("episode_id", ForeignKey("episodes.id"), nullable=False, index=True),
    Column("user_id", ForeignKey("users.id"), nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("note", Text, nullable=False),
    Column("caller_name", Text),  # for a call that was noted on a laptop
)

# That a patient has died, moved or opted out, or has a recall interval of their own. The last on each subject counts.
# It stays with the visit at which it was said, as a call does.
patient_marks = table(
    "patient_marks",
    Column("episode_id", ForeignKey("episodes.id"), nullable=False, index=True),
    Column("user_id", ForeignKey("users.id"), nullable=False),
    Column("author_name", Text),  # for one that was made on another installation
    Column("created_at", UtcDateTime, nullable=False, default=now),  # when this installation heard of it
    Column("said_on", Date, nullable=False),
    Column("subject", String(16), nullable=False),
    Column("value", String(16), nullable=False),
    Column("agreed", Boolean, nullable=False, default=False),  # on a laptop: the centre has had its say on it
)

# What the patient has been told: by a slip, a letter or a call about a changed result.
papers = table(
    "papers",
    Column("episode_id", ForeignKey("episodes.id"), nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("advice", String(16), nullable=False),
    Column("findings_digest", String(16)),  # of a letter, by whose findings an eye doctor will go
    Index("ix_papers_given", "episode_id", "advice", "findings_digest"),
)
