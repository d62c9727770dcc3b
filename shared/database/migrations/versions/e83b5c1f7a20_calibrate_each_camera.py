"""Keep each camera's calibrations, how each reading came about, and who sent each file."""

import sqlalchemy as sa
from alembic import op

revision = "e83b5c1f7a20"
down_revision = "c47e19a3b6d2"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_CAUSE = sa.Enum("check", "misses", "merge", "push", name="cause", native_enum=False, length=32)


def upgrade() -> None:
    op.create_table(
        "calibrations",
        sa.Column("id", _ID, nullable=False),
        sa.Column("camera_id", _ID, nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("cause", _CAUSE, nullable=False),
        sa.Column("proposal", sa.JSON(), nullable=False),
        sa.Column("activated_at", sa.DateTime(), nullable=True),
        sa.Column("replaced", sa.JSON(), nullable=True),
        sa.Column("undone_at", sa.DateTime(), nullable=True),
        sa.Column("owes_triage", sa.Boolean(), nullable=False),
        sa.Column("raised_patients", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["camera_id"], ["cameras.id"], name=op.f("fk_calibrations_camera_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_calibrations")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_calibrations_camera_id"), "calibrations", ["camera_id"])
    op.create_index(op.f("ix_calibrations_owes_triage"), "calibrations", ["owes_triage"])
    op.add_column("jobs", sa.Column("uploaded_by", _ID, nullable=True))
    op.add_column("reviews", sa.Column("needed_reader", sa.Boolean(), nullable=True))
    op.add_column("reviews", sa.Column("answer_hidden", sa.Boolean(), nullable=False, server_default=sa.false()))
    _fix_new_columns_too(op.get_bind())


def _fix_new_columns_too(connection: sa.Connection) -> None:
    """The trigger that keeps reviews from changing names its columns."""
    names = [column["name"] for column in sa.inspect(connection).get_columns("reviews")]
    fixed = ", ".join(name for name in names if name != "episode_id")
    trigger = f"CREATE TRIGGER reviews_no_update BEFORE UPDATE OF {fixed} ON reviews FOR EACH ROW"
    if connection.dialect.name == "sqlite":
        op.execute("DROP TRIGGER reviews_no_update")
        op.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, 'reviews is append-only'); END")
    else:
        op.execute("DROP TRIGGER reviews_no_update ON reviews")
        op.execute(f"{trigger} EXECUTE FUNCTION reviews_no_update()")
