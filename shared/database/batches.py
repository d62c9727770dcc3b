"""What was uploaded: batches, and one job for each file."""

import secrets

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    ForeignKey,
    Index,
    Integer,
    String,
    Text,
    UniqueConstraint,
    false,
)

from retinaq.shared.database.columns import Id, UtcDateTime, now, table, word
from retinaq.shared.domain import Caution, Laterality, Method, Stage, Status, Tier

batches = table(
    "batches",
    Column("site_id", ForeignKey("sites.id"), nullable=False, index=True),
    Column("name", Text, nullable=False),
    # Names the batch on every server that it is sent to, so that it is made there only once.
    Column("key", String(64), index=True, unique=True, default=lambda: secrets.token_hex(16)),
    Column("pattern", Text),  # how file names give patient and eye; null for the default
    Column("former_pattern", Text),  # not null while a change of pattern is under way
    Column("method", word(Method), nullable=False, default=Method.DEFAULT),
    Column("chosen", Integer),  # how many files the sender set out to send, if they said
    Column("withdrawn_at", UtcDateTime),
    # How it was opened, if it has been renamed or moved since. The same command, run again, still resumes it.
    Column("first_name", Text),
    Column("first_site_id", Id),
    Column("from_laptop", Boolean, nullable=False, default=False, server_default=false()),
    Column("keep_masks", Boolean, nullable=False, default=False),
    Column("created_at", UtcDateTime, nullable=False, default=now),
)

jobs = table(
    "jobs",
    Column("batch_id", ForeignKey("batches.id"), nullable=False),
    Column("episode_id", ForeignKey("episodes.id"), index=True),
    Column("withdrawn_from", Id, index=True),  # the patient whose it was, until its batch was withdrawn
    Column("path", Text, nullable=False),
    Column("sha256", String(64), nullable=False, index=True),
    Column("size", BigInteger, nullable=False, default=0),
    Column("original_key", String(64)),  # null for a file that was rejected on arrival
    Column("eye", word(Laterality)),  # as stated by a person or a file
    Column("identity", Text),  # an `Identity` as JSON: what the manifest, the file and a person's correction say
    Column("camera", Text),
    Column("captured_on", Date),
    Column("uploaded_by", Id),  # a user
    # As a DICOM file gives them.
    Column("study_uid", String(64)),
    Column("accession", Text),
    Column("instance_uid", String(64), index=True),
    Column("caution", word(Caution)),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    # Only `retinaq.shared.jobs` writes the rest.
    Column("status", word(Status), nullable=False, default=Status.QUEUED),
    Column("stage", word(Stage), nullable=False, default=Stage.ENHANCEMENT),
    Column("reason", Text, nullable=False, default=""),
    Column("result_id", Id),  # the latest result, which stands while the job is graded again
    Column("finished_at", UtcDateTime),
    Column("camera_id", Id),  # set with the first result that shows a fundus
    # The gravest tier that its results called for, before a new camera profile had it graded again.
    Column("tier_before_profile", word(Tier)),
    Column("came_alone", Boolean, nullable=False, default=False),
    Column("lane", Id, nullable=False, default=0),  # the site's id, or 0 for a photograph that goes first
    Column("attempt", Integer, nullable=False, default=0),  # grows at each admission, and voids older messages
    Column("faults", Integer, nullable=False, default=0),  # attempts that ended in an error, a crash or a hang
    Column("claimed", Boolean, nullable=False, default=False),
    Column("lease_until", UtcDateTime),
    UniqueConstraint("batch_id", "path", "sha256"),
    Index("ix_jobs_backlog", "status", "lane", "batch_id", "id"),
    Index("ix_jobs_progress", "batch_id", "status", "stage"),
    Index("ix_jobs_quality", "batch_id", "camera", "status", "episode_id"),
    Index("ix_jobs_listing", "batch_id", "id"),
    Index("ix_jobs_camera", "camera_id", "id"),
)

# A problem that was seen only while a batch was sent. It is erased with the photograph or the patient that it names.
warnings = table(
    "warnings",
    Column("batch_id", ForeignKey("batches.id"), nullable=False, index=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    Column("patient_id", ForeignKey("patients.id", ondelete="CASCADE"), index=True),
    Column("kind", String(32), nullable=False),
    Column("message", Text, nullable=False),
    Column("identifier", Text),  # the patient ID that it speaks of
)
