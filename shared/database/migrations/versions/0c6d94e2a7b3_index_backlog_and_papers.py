"""Index what the dashboard and the list of changed results would otherwise read every episode for."""

from alembic import op

revision = "0c6d94e2a7b3"
down_revision = "f5b3d08a61c7"


def upgrade() -> None:
    op.drop_index("ix_episodes_grades", "episodes")
    op.create_index("ix_episodes_grades", "episodes", ["grade", "started_on", "site_id"])
    op.create_index("ix_episodes_referred", "episodes", ["referral_id", "site_id", "started_on"])
    op.create_index("ix_episodes_waiting", "episodes", ["rank", "waiting_since", "site_id", "started_on"])
    op.create_index("ix_episodes_advice", "episodes", ["advice", "id", "findings_digest"])
    op.create_index("ix_papers_given", "papers", ["episode_id", "advice", "findings_digest"])
    op.drop_index("ix_papers_episode_id", "papers")
