"""Add DICOM senders, each photograph's study, the reports that a PACS was sent, and the changes that an EMR follows."""

import sqlalchemy as sa
from alembic import op

revision = "d7f2a85c13e6"
down_revision = "4a9d2f6c81be"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_NOTE = "INSERT INTO case_changes (kind, site_id, episode_id)"
_PARTICULARS_OF_A_CASE = ("decision", "patient_id", "site_id", "started_on", "acuity_left", "acuity_right")


def upgrade() -> None:
    op.add_column("jobs", sa.Column("study_uid", sa.String(64), nullable=True))
    op.add_column("jobs", sa.Column("accession", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("instance_uid", sa.String(64), nullable=True))
    op.create_index(op.f("ix_jobs_instance_uid"), "jobs", ["instance_uid"])
    op.add_column("sites", sa.Column("identifier_system", sa.Text(), nullable=True))
    op.add_column("subscriptions", sa.Column("change_position", sa.BigInteger(), nullable=False, server_default="0"))
    _create_tables()
    op.execute(f"{_NOTE} SELECT 'changed', site_id, id FROM episodes ORDER BY id")
    _create_triggers()


def _create_tables() -> None:
    _create(
        "dicom_senders",
        sa.Column("ae_title", sa.String(16), nullable=False),
        sa.Column("site_id", _ID, nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("key", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"], name=op.f("fk_dicom_senders_site_id")),
        sa.UniqueConstraint("ae_title", name=op.f("uq_dicom_senders_ae_title")),
    )
    _create(
        "case_changes",
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("site_id", _ID, nullable=False),
        sa.Column("episode_id", _ID, nullable=True),
        sa.Column("patient_id", _ID, nullable=True),
        sa.Column("merged_into", _ID, nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=True),
        indexed=("episode_id", "position"),
    )
    _create(
        "change_feed",
        sa.Column("key", sa.String(16), nullable=False),
        sa.Column("last_position", sa.BigInteger(), nullable=False),
    )
    _create(
        "filings",
        sa.Column("subscription_id", _ID, nullable=False),
        sa.Column("episode_id", _ID, nullable=False),
        sa.Column("job_id", _ID, nullable=False),
        sa.Column("study_uid", sa.String(64), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("digest", sa.String(64), nullable=True),
        sa.Column("uid_root", sa.String(48), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("sent_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["subscription_id"], ["subscriptions.id"], name=op.f("fk_filings_subscription_id")),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_filings_job_id")),
        sa.UniqueConstraint(
            "subscription_id", "study_uid", "version", name=op.f("uq_filings_subscription_id_study_uid_version")
        ),
        indexed=("episode_id", "job_id"),
    )


def _create(table: str, *items: sa.schema.SchemaItem, indexed: tuple[str, ...] = ()) -> None:
    key = sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{table}"))
    op.create_table(table, sa.Column("id", _ID, nullable=False), *items, key, sqlite_autoincrement=True)
    for column in indexed:
        op.create_index(op.f(f"ix_{table}_{column}"), table, [column])


def _create_triggers() -> None:
    """None is on INSERT, which a restore would set off. A new episode or referral always changes a decision."""
    differs = "IS NOT" if op.get_bind().dialect.name == "sqlite" else "IS DISTINCT FROM"
    changed = [f"old.{column} {differs} new.{column}" for column in _PARTICULARS_OF_A_CASE]
    changed.append("CAST(old.notes AS TEXT) <> CAST(new.notes AS TEXT)")
    moved = f"old.site_id <> new.site_id OR (old.patient_id IS NOT NULL AND old.patient_id {differs} new.patient_id)"
    _trigger("episodes", "UPDATE", "moved", f"{_NOTE} VALUES ('moved', old.site_id, old.id)", moved)
    _trigger("episodes", "UPDATE", "changed", f"{_NOTE} VALUES ('changed', new.site_id, new.id)", " OR ".join(changed))
    _trigger("episodes", "DELETE", "removed", f"{_NOTE} VALUES ('removed', old.site_id, old.id)")
    of_episodes = f"{_NOTE} SELECT 'changed', site_id, id FROM episodes WHERE"
    _trigger("referrals", "UPDATE", "changed", f"{of_episodes} id = new.episode_id")
    _trigger("patients", "UPDATE", "changed", f"{of_episodes} patient_id = new.id")
    ended = "INSERT INTO case_changes (kind, site_id, patient_id) VALUES ('removed', old.site_id, old.id)"
    _trigger("patients", "DELETE", "removed", ended)


def _trigger(table: str, verb: str, kind: str, statement: str, condition: str = "TRUE") -> None:
    name = f"{table}_note_{kind}"
    trigger = f"CREATE TRIGGER {name} AFTER {verb} ON {table} FOR EACH ROW WHEN ({condition})"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{trigger} BEGIN {statement}; END")
    else:
        body = f"BEGIN {statement}; RETURN NULL; END"
        op.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        op.execute(f"{trigger} EXECUTE FUNCTION {name}()")
