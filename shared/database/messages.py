"""Where messages go, the outbox, and which patients have agreed to be sent one."""

from enum import StrEnum, auto

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Index, Integer, String, Text

from retinaq.shared.database.columns import Id, UtcDateTime, now, table, word


class Audience(StrEnum):
    PROGRAM = auto()
    STAFF = auto()
    PATIENTS = auto()
    PACS = auto()


class Event(StrEnum):
    CASE_URGENT = "case.urgent"
    CASE_OVERDUE = "case.overdue"
    CASE_DECIDED = "case.decided"
    CASE_REPORT = "case.report"
    REFERRAL_OVERDUE = "referral.overdue"
    REFERRAL_ESCALATED = "referral.escalated"
    BATCH_FINISHED = "batch.finished"
    PATIENT_RESULT = "patient.result"
    PATIENT_RECALL = "patient.recall"
    TEST = "test"


class DeliveryState(StrEnum):
    WAITING = auto()
    SENT = auto()
    DROPPED = auto()  # there is no longer a reason to send it
    FAILED = auto()  # given up


subscriptions = table(
    "subscriptions",
    Column("name", Text, nullable=False),
    Column("url", Text),  # it may hold a password; null once the destination is removed
    Column("address", Text, nullable=False),  # as much of the URL as may be shown
    Column("audience", word(Audience), nullable=False),
    Column("events", JSON, nullable=False),
    Column("site_id", ForeignKey("sites.id")),  # null for every site
    Column("secret", String(64)),  # signs a webhook
    Column("link", Text, nullable=False),  # this server's address, as those who get the messages reach it
    Column("paused", Boolean, nullable=False, default=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("lease_until", UtcDateTime),  # while a courier sends to it
    Column("last_sent_at", UtcDateTime),
    Column("change_position", BigInteger, nullable=False, server_default="0"),  # how far a PACS has followed changes
)

# The outbox and its log: one event for one destination. A row holds ids, and neither a number nor a text.
deliveries = table(
    "deliveries",
    Column("subscription_id", ForeignKey("subscriptions.id"), nullable=False),
    Column("key", String(32), nullable=False),  # the same at every try, so that a receiver can tell a repeat
    Column("event", word(Event), nullable=False),
    Column("subject_id", Id),  # the case, referral or batch; no foreign key, since a correction may remove a case
    Column("data", JSON, nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("state", word(DeliveryState), nullable=False, default=DeliveryState.WAITING),
    Column("attempts", Integer, nullable=False, default=0),
    Column("next_try_at", UtcDateTime, nullable=False, default=now),
    Column("tried_at", UtcDateTime),
    Column("note", Text, nullable=False, default=""),  # why it waits, was dropped or failed
    Index("ix_deliveries_outbox", "state", "subscription_id", "next_try_at"),
    Index("ix_deliveries_subject", "subject_id", "event"),
)

# Each time that a batch got work since it was last announced as finished. Rows are only added, so nobody waits for one.
batch_arrivals = table(
    "batch_arrivals",
    Column("batch_id", Id, nullable=False, index=True),
    Column("created_at", UtcDateTime, nullable=False, default=now),
)

# A patient's yes or no to messages on one number. It stays with the visit at which it was said, as a call does.
consents = table(
    "consents",
    Column("episode_id", ForeignKey("episodes.id"), nullable=False, index=True),
    Column("user_id", ForeignKey("users.id"), nullable=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    Column("phone", Text, nullable=False),  # in E.164
    Column("given", Boolean, nullable=False),
)
