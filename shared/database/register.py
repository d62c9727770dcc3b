"""Who was photographed: sites, their patients, and each patient's screening episodes."""

from sqlalchemy import (
    JSON,
    BindParameter,
    Boolean,
    Column,
    Date,
    Float,
    ForeignKey,
    Index,
    Integer,
    SmallInteger,
    String,
    Text,
    UniqueConstraint,
    bindparam,
    false,
)
from sqlalchemy.engine.default import DefaultExecutionContext

from retinaq.shared.database.columns import Id, UtcDateTime, now, table, word
from retinaq.shared.domain import Tier

sites = table(
    "sites",
    Column("name", Text, unique=True),  # null for the register of a batch that names no site
    Column("language", String(35)),  # the tag of the wording that its slips open in
    Column("identifier_system", Text),  # the URI by which FHIR knows its patient IDs
    Column("created_at", UtcDateTime, nullable=False, default=now),
)


def _loose_id(context: DefaultExecutionContext) -> str:
    identifier: str = context.get_current_parameters()["identifier"]
    return identifier.casefold().lstrip("0")


patients = table(
    "patients",
    Column("site_id", ForeignKey("sites.id"), nullable=False),
    Column("identifier", Text, nullable=False, index=True),  # as the user gave it
    Column("loose_id", Text, default=_loose_id),  # without its case and leading zeros, which registers lose
    # Above 0 for someone who came under a known ID with other particulars, until a person decides who they are.
    Column("variant", Integer, nullable=False, default=0),
    Column("name", Text),
    Column("sex", String(16)),
    Column("birth_date", Date),
    Column("birth_year", SmallInteger),  # within a year, from a stated age
    Column("phone", Text),
    Column("folder", Text),  # where the ID was read from a file's name, in a batch that names no site
    Column("id_confirmed", Boolean, nullable=False, default=False),  # as another person's than a look-alike ID
    Column("programme_id", Text, index=True),  # such as a national health number, in one spelling
    Column("confirmed_programme_id", Text),  # a person found it to be theirs, though other records differ
    # Only `retinaq.shared.register.links` writes these two.
    Column("link", Text, index=True),  # the same in all of one person's records, where they have several
    Column("link_in_doubt", Boolean, nullable=False, default=False, server_default=false()),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    UniqueConstraint("site_id", "identifier", "variant"),
    Index("ix_patients_alike", "site_id", "variant", "loose_id"),
)

episodes = table(
    "episodes",
    Column("site_id", ForeignKey("sites.id"), nullable=False, index=True),
    Column("patient_id", ForeignKey("patients.id"), index=True),  # null while a photograph is unidentified
    Column("started_on", Date, nullable=False, index=True, default=lambda: now().date()),
    Column("created_at", UtcDateTime, nullable=False, default=now),
    # What people say of the patient: the worst of the episode's `entries`. Acuity is decimal Snellen: 6/12 is 0.5.
    Column("sudden_loss", Boolean, nullable=False, default=False),
    Column("pregnant", Boolean, nullable=False, default=False),
    Column("treated_before", Boolean, nullable=False, default=False),
    Column("acuity_left", Float),
    Column("acuity_right", Float),
    Column("notes", JSON, nullable=False, default=dict),  # the register's other columns, by heading
    Column("left_absent", Boolean, nullable=False, default=False),
    Column("right_absent", Boolean, nullable=False, default=False),
    # What triage concludes: a `Decision` as JSON, and copies of its parts for queries and lists.
    Column("decision", Text),  # null only within the transaction that makes or migrates the episode
    Column("advice", String(16)),
    Column("findings_digest", String(16)),
    Column("referral_id", Id),
    Column("being_graded", Boolean, nullable=False, default=False),
    Column("found_referable", Boolean, nullable=False, default=False),
    Column("patient_status", String(16), nullable=False, default="active", server_default="active", index=True),
    Column("has_left", Boolean, nullable=False, default=False, server_default=false()),
    Column("recall_on", Date, index=True),  # by the patient's own interval
    Column("recall_put_off", Boolean, nullable=False, default=False, server_default=false()),
    Column("tier", word(Tier), nullable=False, default=Tier.UNGRADABLE),
    Column("rank", SmallInteger, nullable=False, default=3),
    Column("severity", Float, nullable=False, default=0),
    Column("reason", Text, nullable=False, default="pending"),
    Column("grade", SmallInteger),
    Column("dme", SmallInteger),
    Column("state", String(16), nullable=False, default="unread"),
    Column("waiting_since", UtcDateTime, nullable=False, default=now),
    # Where the reading stands.
    Column("read_round", Integer, nullable=False, default=1),
    Column("decision_id", Integer),  # the last review that decided it
    Column("rival_ids", JSON, nullable=False, default=list, server_default="[]"),  # made elsewhere, and not overruled
    Column("disputed", Boolean, nullable=False, default=False, server_default=false()),
    Column("held_tier", word(Tier)),  # from which a laptop's correction may not lower it until a clinician agrees
    Column("agreed", JSON, nullable=False, default=dict, server_default="{}"),  # on a laptop: as the last push left it
    Column("claimed_by", Integer),
    Column("claimed_until", UtcDateTime),
    # The dashboard counts from these without reading the rows.
    Index("ix_episodes_grades", "grade", "started_on", "site_id"),
    Index("ix_episodes_decided", "decision_id", "site_id", "started_on"),
    Index("ix_episodes_referred", "referral_id", "site_id", "started_on"),
    Index("ix_episodes_waiting", "rank", "waiting_since", "site_id", "started_on"),
    Index("ix_episodes_advice", "advice", "id", "findings_digest"),  # to compare with `ix_papers_given`
)

Index(
    "ix_episodes_worklist",
    episodes.c.rank,
    episodes.c.severity.desc(),
    episodes.c.waiting_since,
    episodes.c.id,
    episodes.c.site_id,
    episodes.c.state,
    episodes.c.started_on,
)

# One row of a camp's register. It stays with its patient, wherever its photograph goes.
entries = table(
    "entries",
    Column("episode_id", ForeignKey("episodes.id"), nullable=False, index=True),
    Column("batch_id", ForeignKey("batches.id")),  # null where it is not known which batch said it
    Column("job_id", Id, index=True),  # the row's photograph, if any; no foreign key, or its erasure would take this
    Column("identifier", Text),  # the ID that the row gave
    Column("details", Text, nullable=False),  # `Details` as JSON
    Index("ix_entries_rows", "batch_id", "identifier"),
)

THESE_EPISODES: BindParameter[list[int]] = bindparam("episodes", expanding=True)
"""For `in_`, in a statement that is built once and then run with `{"episodes": ids}`."""
