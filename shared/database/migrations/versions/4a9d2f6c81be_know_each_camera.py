"""Give each photograph a camera, and each camera a versioned profile."""

import sqlalchemy as sa
from alembic import op

from retinaq.shared.database.append_only import forbid

revision = "4a9d2f6c81be"
down_revision = "91c5fa3e7d28"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TIER = sa.Enum("urgent", "refer", "ungradable", "audit", "clear", name="tier", native_enum=False, length=32)


def upgrade() -> None:
    op.create_table(
        "cameras",
        sa.Column("id", _ID, nullable=False),
        sa.Column("site_id", _ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("serial", sa.Text(), nullable=True),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("diameter", sa.Float(), nullable=True),
        sa.Column("merged_into", _ID, nullable=True),
        sa.Column("photographs", sa.Integer(), nullable=False),
        sa.Column("profile_id", _ID, nullable=True),
        sa.Column("centre_profile", sa.Text(), nullable=True),
        sa.Column("unlearned", sa.Integer(), nullable=False),
        sa.Column("learning_from", _ID, nullable=True),
        sa.Column("learning_attempt", sa.Integer(), nullable=False),
        sa.Column("learning_faults", sa.Integer(), nullable=False),
        sa.Column("learning_claimed_at", sa.DateTime(), nullable=True),
        sa.Column("learning_until", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"], name=op.f("fk_cameras_site_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cameras")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_cameras_site_id"), "cameras", ["site_id"])
    op.create_index(op.f("ix_cameras_learning_from"), "cameras", ["learning_from"])
    op.create_table(
        "camera_profiles",
        sa.Column("id", _ID, nullable=False),
        sa.Column("camera_id", _ID, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("cause", sa.String(32), nullable=False),
        sa.Column("marks_key", sa.String(80), nullable=True),
        sa.Column("dust", sa.JSON(), nullable=True),
        sa.Column("thresholds", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["camera_id"], ["cameras.id"], name=op.f("fk_camera_profiles_camera_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_camera_profiles")),
        sa.UniqueConstraint("camera_id", "version", name=op.f("uq_camera_profiles_camera_id_version")),
        sqlite_autoincrement=True,
    )
    forbid("camera_profiles", "UPDATE")
    op.add_column("jobs", sa.Column("camera_id", _ID, nullable=True))
    op.add_column("jobs", sa.Column("tier_before_profile", _TIER, nullable=True))
    op.create_index("ix_jobs_camera", "jobs", ["camera_id", "id"])
    op.add_column("results", sa.Column("profile_id", _ID, nullable=True))
