"""History and dates as version 0.1.0 stored them, on the photographs."""

import json
from contextlib import closing
from datetime import date, datetime

from alembic import command
from sqlalchemy import MetaData, insert, select

from retinaq.shared.database.engine import Database
from retinaq.shared.database.register import episodes
from retinaq.shared.database.schema import alembic_config, migrate
from retinaq.shared.register import entries

UPLOADED = datetime(2025, 3, 1, 9)
_FILLERS = {str: "", int: 0, float: 0, bool: False, datetime: UPLOADED}


def add(connection, table, **values):
    """A row with nothing in the columns that are not given."""
    needed = (column for column in table.c if not (column.nullable or column.primary_key or column.name in values))
    connection.execute(insert(table).values({c.name: _FILLERS[c.type.python_type] for c in needed} | values))


def test_history_becomes_entries_and_an_impossible_day_the_uploads(tmp_path):
    future = date(2031, 1, 1)
    identity = {"stated": {"patient": "7", "sudden_loss": True}, "embedded": {"captured_on": str(future)}}
    with closing(Database(f"sqlite:///{tmp_path}/retinaq.db")) as database:
        with database.write() as connection:
            command.upgrade(alembic_config(connection), "a7a634786d09")
            old = MetaData()
            old.reflect(connection, only=["sites", "batches", "episodes", "jobs"])
            add(connection, old.tables["sites"])
            add(connection, old.tables["batches"], site_id=1, method="default")
            episode = {"started_on": future, "tier": "urgent", "state": "unread", "sudden_loss": True, "pregnant": True}
            add(connection, old.tables["episodes"], site_id=1, **episode)
            job = {"status": "queued", "stage": "enhancement", "captured_on": future, "identity": json.dumps(identity)}
            add(connection, old.tables["jobs"], batch_id=1, episode_id=1, **job)
        migrate(database)
        with database.read() as connection:
            found = [(entry.job_id, entry.identifier, entry.details.said()) for entry in entries.find(connection)]
            now = connection.execute(select(episodes)).one()
    assert found == [(1, "7", {"sudden_loss": True}), (None, None, {"pregnant": True})]
    assert (now.started_on, now.tier) == (UPLOADED.date(), "urgent")
