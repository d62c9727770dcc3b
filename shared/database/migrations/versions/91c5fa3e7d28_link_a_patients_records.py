"""Link one patient's records at several sites by a programme-wide ID."""

import sqlalchemy as sa
from alembic import op

revision = "91c5fa3e7d28"
down_revision = "6e0b47d1c9a5"


def upgrade() -> None:
    for name in ("programme_id", "link"):
        op.add_column("patients", sa.Column(name, sa.Text(), nullable=True))
        op.create_index(op.f(f"ix_patients_{name}"), "patients", [name])
    op.add_column("patients", sa.Column("confirmed_programme_id", sa.Text(), nullable=True))
    op.add_column("patients", sa.Column("link_in_doubt", sa.Boolean(), nullable=False, server_default=sa.false()))
