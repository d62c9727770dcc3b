"""Index what the dashboard counts, and the IDs that look alike."""

import sqlalchemy as sa
from alembic import op

revision = "e81b5c27f940"
down_revision = "e83b5c1f7a20"

_ROWS_A_STEP = 5000


def upgrade() -> None:
    op.create_index("ix_episodes_grades", "episodes", ["grade", "site_id", "started_on"])
    op.create_index("ix_episodes_decided", "episodes", ["decision_id", "site_id", "started_on"])
    op.create_index("ix_jobs_quality", "jobs", ["batch_id", "camera", "status", "episode_id"])
    op.add_column("patients", sa.Column("loose_id", sa.Text(), nullable=True))
    connection, after = op.get_bind(), 0
    following = sa.text("SELECT id, identifier FROM patients WHERE id > :after ORDER BY id LIMIT :most")
    while rows := connection.execute(following, {"after": after, "most": _ROWS_A_STEP}).all():
        loose = [{"id": row.id, "loose": row.identifier.casefold().lstrip("0")} for row in rows]
        connection.execute(sa.text("UPDATE patients SET loose_id = :loose WHERE id = :id"), loose)
        after = rows[-1].id
    op.create_index("ix_patients_alike", "patients", ["site_id", "variant", "loose_id"])
