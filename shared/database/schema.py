"""Migrations. `python -m retinaq.shared.database.schema "Add a column"` drafts one from the changed tables."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, MetaData, inspect

from retinaq.shared.cameras.upgrading import file_earlier_photographs
from retinaq.shared.database.columns import metadata
from retinaq.shared.database.engine import Database
from retinaq.shared.errors import OperatorError
from retinaq.shared.triage.episode import retriage_undecided

_HERE = Path(__file__).parent
_MIGRATION_LOCK = 0x7265_7469


def all_tables() -> MetaData:
    """The metadata, once every module of tables in this package has added to it."""
    for module in pkgutil.iter_modules([str(_HERE)]):
        importlib.import_module(f"retinaq.shared.database.{module.name}")
    return metadata


def migrate(database: Database) -> None:
    """Bring the database to this version's schema, in one transaction. Several processes may try at once.

    A migration that changes the rules of triage empties `episodes.decision`, and those episodes are triaged again here.
    """
    with database.write() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        knew_cameras = inspect(connection).has_table("cameras")
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError as error:
            raise OperatorError(f"A newer retinaq has written this database; upgrade to open it. ({error})") from error
        if not knew_cameras:
            file_earlier_photographs(connection)
        retriage_undecided(connection)


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection, "metadata": all_tables()})
    config.set_main_option("script_location", str(_HERE / "migrations").replace("%", "%%"))
    return config


def _draft(message: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/draft.db")
        migrate(database)
        with database.write() as connection:
            command.revision(alembic_config(connection), message, autogenerate=True)


if __name__ == "__main__":
    _draft(sys.argv[1])
