"""Give each site a language for its slips."""

import sqlalchemy as sa
from alembic import op

revision = "8d24c6e1b7f3"
down_revision = "3c1e7b5d90a4"


def upgrade() -> None:
    op.add_column("sites", sa.Column("language", sa.String(35)))
