"""Follow a referral to its end, and let a patient leave the programme."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "c47e19a3b6d2"
down_revision = "d7f2a85c13e6"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_OPTIONAL: dict[str, dict[str, sa.types.TypeEngine[Any]]] = {
    "referrals": {
        "hospital": sa.Text(),
        "appointment_on": sa.Date(),
        "attended_on": sa.Date(),
        "hospital_left_grade": sa.SmallInteger(),
        "hospital_right_grade": sa.SmallInteger(),
        "treatment": sa.String(32),
    },
    "episodes": {"recall_on": sa.Date(), "held_tier": sa.String(32)},
}
_FLAGS = {
    "referrals": ("missed", "escalation_closed"),
    "episodes": ("has_left", "recall_put_off"),
    "batches": ("from_laptop",),
}


def upgrade() -> None:
    for table, columns in _OPTIONAL.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind, nullable=True))
    for table, names in _FLAGS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("episodes", sa.Column("patient_status", sa.String(16), nullable=False, server_default="active"))
    op.add_column("proposals", sa.Column("detail", sa.JSON(), nullable=False, server_default="{}"))
    op.create_index(op.f("ix_episodes_patient_status"), "episodes", ["patient_status"])
    op.create_index(op.f("ix_episodes_recall_on"), "episodes", ["recall_on"])
    op.create_table(
        "patient_marks",
        sa.Column("id", _ID, nullable=False),
        sa.Column("episode_id", _ID, nullable=False),
        sa.Column("user_id", _ID, nullable=False),
        sa.Column("author_name", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("said_on", sa.Date(), nullable=False),
        sa.Column("subject", sa.String(16), nullable=False),
        sa.Column("value", sa.String(16), nullable=False),
        sa.Column("agreed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["episode_id"], ["episodes.id"], name=op.f("fk_patient_marks_episode_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_patient_marks_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_patient_marks")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_patient_marks_episode_id"), "patient_marks", ["episode_id"])
    # This reason told of a finding at another site, and is no longer given.
    op.execute("UPDATE episodes SET decision = NULL WHERE reason LIKE '%a linked record asks for a reader%'")
