"""Transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import cast

from sqlalchemy import URL, Connection, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine.interfaces import DBAPIConnection

from retinaq.shared.errors import DiskFull, Outage

# SQLite keeps no queue of writers. Each looks again every 25 ms or less for its first 100 ms, and ever more seldom
# after that, so a step must be over by then, and the gap after it must be longer than 25 ms.
_STEP_SECONDS, _GAP_SECONDS = 0.04, 0.03
_FIRST_STEP, _LARGEST_STEP = 8, 256
_POSTGRESQL_DISK_FULL = "53100"
_POSTGRESQL_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 3, "keepalives_count": 3}


class _Courtesy(threading.local):
    """Makes a thread that writes in a loop leave gaps, in which the other writers find SQLite's lock free."""

    _excess = 0.0  # how much longer it has lately held the lock than left it
    _released = 0.0

    def wait(self) -> None:
        idle = time.monotonic() - self._released
        self._excess = 0 if idle > _GAP_SECONDS else max(self._excess - idle, 0)
        if self._excess > _STEP_SECONDS / 2:
            time.sleep(_GAP_SECONDS - idle)
            self._excess = 0

    @contextmanager
    def holding(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self._released = time.monotonic()
            self._excess += self._released - began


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
        self._courtesy = _Courtesy()
        event.listen(self.engine, "connect", _prepare_sqlite if self.is_sqlite else _prepare_postgresql)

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
        if self.is_sqlite:
            self._courtesy.wait()
        with _outages(), ExitStack() as until_committed, self.engine.begin() as connection:
            if self.is_sqlite:
                _driver(connection).execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                _driver(connection).execute("BEGIN IMMEDIATE")
                until_committed.enter_context(self._courtesy.holding())
            yield connection

    def in_steps[Item, Result](
        self, items: Sequence[Item], change: Callable[[Connection, Sequence[Item]], Result]
    ) -> list[Result]:
        """Make a long change a few items to a transaction, so that other writers get their turns in between.

        Returns what each step did. If it is cut short the earlier steps stand, so `change` must be safe to repeat.
        """
        results: list[Result] = []
        done, size = 0, _FIRST_STEP
        while done < len(items):
            last = done + size >= len(items)
            with self.write(durable=last) as connection:
                began = time.monotonic()
                results.append(change(connection, items[done : done + size]))
                took = max(time.monotonic() - began, 1e-6)
            done += size
            size = max(1, min(2 * size, _LARGEST_STEP, int(size * _STEP_SECONDS / took)))
        return results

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


def _prepare_postgresql(connection: DBAPIConnection, _record: object) -> None:
    """PostgreSQL compiles a query that it guesses to be costly, anew each time. That takes longer than running ours."""
    connection.cursor().execute("SET jit = off")
    connection.commit()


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
