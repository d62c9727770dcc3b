"""Keep what each source says of a patient."""

import sqlalchemy as sa
from alembic import op

revision = "631021ce7668"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("batches", sa.Column("key", sa.String(length=64), nullable=True))
    op.add_column("batches", sa.Column("pattern", sa.Text(), nullable=True))
    op.create_index(op.f("ix_batches_key"), "batches", ["key"], unique=True)
    op.add_column("jobs", sa.Column("identity", sa.Text(), nullable=True))
    with op.batch_alter_table("patients", table_kwargs={"sqlite_autoincrement": True}) as patients:
        patients.add_column(sa.Column("variant", sa.Integer(), nullable=False))
        patients.add_column(sa.Column("birth_year", sa.SmallInteger(), nullable=True))
        patients.drop_constraint(op.f("uq_patients_site_id_identifier"), type_="unique")
        patients.create_unique_constraint(
            op.f("uq_patients_site_id_identifier_variant"), ["site_id", "identifier", "variant"]
        )
