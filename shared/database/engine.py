"""Transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from sqlalchemy import URL, Connection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from retinaq.shared.errors import DiskFull, Outage

_POSTGRESQL_DISK_FULL = "53100"
_POSTGRESQL_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 3, "keepalives_count": 3}


class Database:
    def __init__(self, url: str | URL) -> None:
        address = make_url(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.engine = create_engine(
            address if self.is_sqlite else address.set(drivername="postgresql+psycopg"),
            connect_args={"timeout": 30, "isolation_level": None} if self.is_sqlite else _POSTGRESQL_OPTIONS,
            pool_pre_ping=not self.is_sqlite,
            max_overflow=30,
            hide_parameters=True,
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one snapshot, blocks no writer and is rolled back."""
        with _outages(), self.engine.connect() as connection:
            if self.is_sqlite:
                _driver(connection).execute("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """A transaction that commits unless the block raises. On SQLite it is the only writer, so keep it short.

        A power cut may undo the last transactions that are not `durable`, which saves waiting for the disk.
        """
        with _outages(), self.engine.begin() as connection:
            if self.is_sqlite:
                _driver(connection).execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                _driver(connection).execute("BEGIN IMMEDIATE")
            yield connection

    def ping(self) -> None:
        try:
            with self.read() as connection:
                connection.exec_driver_sql("SELECT version_num FROM alembic_version")
        except exc.DBAPIError as error:
            raise Outage("The database has no tables yet.") from error

    def forget_old_pages(self) -> None:
        """Empty SQLite's write-ahead log, which still holds copies of deleted rows."""
        if self.is_sqlite:
            with _outages(), self.engine.connect() as connection:
                _driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        self.engine.dispose()


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON", "fullfsync=ON"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, sqlite3.OperationalError) as error:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorcode", None) or getattr(cause, "sqlstate", None)
        if code == sqlite3.SQLITE_ERROR:  # SQLite's driver calls a wrong statement "operational" too
            raise
        if code in (sqlite3.SQLITE_FULL, _POSTGRESQL_DISK_FULL):
            raise DiskFull from error
        raise Outage("The database does not answer.") from error
