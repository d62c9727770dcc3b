"""Note why a photograph's own result must not clear its patient unread."""

import sqlalchemy as sa
from alembic import op

revision = "f5b3d08a61c7"
down_revision = "e81b5c27f940"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("caution", sa.String(32), nullable=True))
