"""Keep history in the register's rows, and not with the photographs."""

import json
from datetime import date, timedelta

import sqlalchemy as sa
from alembic import op

revision = "f0da15c2d2f7"
down_revision = "a7a634786d09"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ANSWERS = ("sudden_loss", "pregnant", "treated_before")
_ACUITIES = ("acuity_left", "acuity_right")
_EARLIEST_DAY = date(2005, 1, 1)


def upgrade() -> None:
    _add_tables()
    connection = op.get_bind()
    found = sa.MetaData()
    found.reflect(connection, only=["episodes", "jobs", "entries"], resolve_fks=False)
    episodes, jobs, entries = (found.tables[name] for name in ("episodes", "jobs", "entries"))
    _note_former_ids(connection, jobs)
    _enter_history(connection, episodes, jobs, entries)
    _drop_impossible_days(connection, episodes, jobs)


def _add_tables() -> None:
    op.create_table(
        "entries",
        sa.Column("id", _ID, nullable=False),
        sa.Column("episode_id", _ID, nullable=False),
        sa.Column("batch_id", _ID, nullable=True),
        sa.Column("job_id", _ID, nullable=True),
        sa.Column("identifier", sa.Text(), nullable=True),
        sa.Column("details", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_entries_batch_id")),
        sa.ForeignKeyConstraint(["episode_id"], ["episodes.id"], name=op.f("fk_entries_episode_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_entries")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_entries_episode_id"), "entries", ["episode_id"])
    op.create_index(op.f("ix_entries_job_id"), "entries", ["job_id"])
    op.create_index("ix_entries_rows", "entries", ["batch_id", "identifier"])
    op.create_table(
        "warnings",
        sa.Column("id", _ID, nullable=False),
        sa.Column("batch_id", _ID, nullable=False),
        sa.Column("job_id", _ID, nullable=True),
        sa.Column("patient_id", _ID, nullable=True),
        sa.Column("kind", sa.String(length=32), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("identifier", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_warnings_batch_id")),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_warnings_job_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["patient_id"], ["patients.id"], name=op.f("fk_warnings_patient_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_warnings")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_warnings_batch_id"), "warnings", ["batch_id"])
    op.create_index(op.f("ix_warnings_job_id"), "warnings", ["job_id"])
    op.create_index(op.f("ix_warnings_patient_id"), "warnings", ["patient_id"])
    op.add_column("batches", sa.Column("chosen", sa.Integer(), nullable=True))
    op.add_column("batches", sa.Column("withdrawn_at", sa.DateTime(), nullable=True))
    op.add_column("episodes", sa.Column("notes", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("patients", sa.Column("folder", sa.Text(), nullable=True))
    op.add_column("patients", sa.Column("id_confirmed", sa.Boolean(), nullable=False, server_default=sa.false()))


def _note_former_ids(connection: sa.Connection, jobs: sa.Table) -> None:
    """A correction that carried particulars or history along gave the same person another ID."""
    for job in connection.execute(
        sa.select(*jobs.c["id", "identity"]).where(jobs.c.identity.contains("corrected"))
    ).all():
        identity = json.loads(job.identity)
        given = identity.get("stated", {}).get("patient") or identity.get("embedded", {}).get("patient")
        if given and identity.get("corrected", {}).keys() - {"patient", "eye", "unknown"}:
            text = json.dumps(identity | {"former_ids": [given]})
            connection.execute(jobs.update().where(jobs.c.id == job.id).values(identity=text))


def _enter_history(connection: sa.Connection, episodes: sa.Table, jobs: sa.Table, entries: sa.Table) -> None:
    """Each part of an episode's history goes to the rows that gave it, so that a mended manifest can withdraw it."""
    has_history = sa.or_(*episodes.c[_ANSWERS], *(episodes.c[name].is_not(None) for name in _ACUITIES))
    for episode in connection.execute(sa.select(episodes).where(has_history)).all():
        history = {name: True for name in _ANSWERS if getattr(episode, name)}
        history |= {name: value for name in _ACUITIES if (value := getattr(episode, name)) is not None}
        unexplained = dict(history)
        for job in connection.execute(sa.select(jobs).where(jobs.c.episode_id == episode.id)).all():
            stated = json.loads(job.identity or "{}").get("stated", {})
            if own := {name: value for name, value in history.items() if stated.get(name) == value}:
                row = {"batch_id": job.batch_id, "job_id": job.id, "identifier": stated.get("patient")}
                connection.execute(entries.insert().values(episode_id=episode.id, details=json.dumps(own), **row))
                unexplained = {name: value for name, value in unexplained.items() if name not in own}
        if unexplained:
            connection.execute(entries.insert().values(episode_id=episode.id, details=json.dumps(unexplained)))


def _drop_impossible_days(connection: sa.Connection, episodes: sa.Table, jobs: sa.Table) -> None:
    """A camera's date that is after the upload, or from a clock never set, gives way to the day of the upload."""
    dated = sa.select(*jobs.c["id", "episode_id", "identity", "captured_on", "created_at"])
    for job in connection.execute(dated.where(jobs.c.captured_on.is_not(None))).all():
        uploaded, identity = job.created_at.date(), json.loads(job.identity or "{}")
        earliest = date.min if "captured_on" in identity.get("stated", {}) else _EARLIEST_DAY
        if not earliest <= job.captured_on <= uploaded + timedelta(days=1):
            for source in ("stated", "embedded"):
                identity.get(source, {}).pop("captured_on", None)
            mended = {"captured_on": None, "identity": json.dumps(identity)}
            connection.execute(jobs.update().where(jobs.c.id == job.id).values(mended))
            dated_by_it = (episodes.c.id == job.episode_id) & (episodes.c.started_on == job.captured_on)
            connection.execute(episodes.update().where(dated_by_it).values(started_on=uploaded))
