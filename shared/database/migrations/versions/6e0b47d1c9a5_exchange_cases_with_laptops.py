"""Let readings, calls and outcomes pass between laptops and their centre."""

import sqlalchemy as sa
from alembic import op

revision = "6e0b47d1c9a5"
down_revision = "bb77c47a2fce"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("reviews", sa.Column("key", sa.String(64), nullable=True))
    op.add_column("reviews", sa.Column("reader_name", sa.Text(), nullable=True))
    op.add_column("reviews", sa.Column("unconfirmed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index(op.f("ix_reviews_key"), "reviews", ["key"])
    _keep_reviews_final(op.get_bind())
    op.add_column("calls", sa.Column("caller_name", sa.Text(), nullable=True))
    op.add_column("episodes", sa.Column("rival_ids", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("episodes", sa.Column("disputed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("episodes", sa.Column("agreed", sa.JSON(), nullable=False, server_default="{}"))
    op.create_table(
        "proposals",
        sa.Column("id", _ID, nullable=False),
        sa.Column("episode_id", _ID, nullable=False),
        sa.Column("key", sa.String(64), nullable=False),
        sa.Column("source", sa.String(64), nullable=False),
        sa.Column("user_id", _ID, nullable=False),
        sa.Column("subject", sa.String(16), nullable=False),
        sa.Column("value", sa.String(16), nullable=False),
        sa.Column("action", sa.String(16), nullable=True),
        sa.Column("made_at", sa.DateTime(), nullable=False),
        sa.Column("settled_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["episode_id"], ["episodes.id"], name=op.f("fk_proposals_episode_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_proposals_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_proposals")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_proposals_episode_id"), "proposals", ["episode_id"])
    op.create_index(op.f("ix_proposals_settled_at"), "proposals", ["settled_at"])
    op.create_table(
        "erased_marks",
        sa.Column("id", _ID, nullable=False),
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("name_digest", sa.Text(), nullable=True),
        sa.Column("erased_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_erased_marks")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_erased_marks_digest"), "erased_marks", ["digest"])


def _keep_reviews_final(connection: sa.Connection) -> None:
    """The trigger that is there names the columns that it guards."""
    trigger = (
        "CREATE TRIGGER reviews_keep_origin BEFORE UPDATE OF key, reader_name, unconfirmed ON reviews FOR EACH ROW"
    )
    if connection.dialect.name == "sqlite":
        op.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, 'reviews is append-only'); END")
    else:
        op.execute(f"{trigger} EXECUTE FUNCTION reviews_no_update()")
