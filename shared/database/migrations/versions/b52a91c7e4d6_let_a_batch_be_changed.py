"""Let a batch be renamed, moved and withdrawn, and its pattern be changed in steps."""

import sqlalchemy as sa
from alembic import op

revision = "b52a91c7e4d6"
down_revision = "8d24c6e1b7f3"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("batches", sa.Column("former_pattern", sa.Text(), nullable=True))
    op.add_column("batches", sa.Column("first_name", sa.Text(), nullable=True))
    op.add_column("batches", sa.Column("first_site_id", _ID, nullable=True))
    op.add_column("jobs", sa.Column("withdrawn_from", _ID, nullable=True))
    op.create_index(op.f("ix_jobs_withdrawn_from"), "jobs", ["withdrawn_from"])
