"""A backup is a plain folder, whatever the database and store that it came from or goes to.

retinaq-backup.db   one snapshot of every table, as SQLite
objects/            every object that the snapshot needs, under its key
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, Connection, exc, func, insert, select

from retinaq.services.operations.consistency import Reference, references
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.engine import Database
from retinaq.shared.database.schema import all_tables, migrate
from retinaq.shared.errors import OperatorError
from retinaq.shared.jobs.leases import release_all
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject

_SNAPSHOT = "retinaq-backup.db"
_DRAFT = "retinaq-backup.unfinished"


@dataclass
class Copied:
    jobs: int = 0
    objects: int = 0
    faults: list[str] = field(default_factory=list)

    def copy(self, reference: Reference, read: Callable[[str], bytes], write: Callable[[str, bytes], None]) -> None:
        try:
            data = read(reference.key)
        except (MissingObject, FileNotFoundError):
            self.faults.append(reference.fault("missing"))
            return
        if reference.matches(data):
            write(reference.key, data)
            self.objects += 1
        else:
            self.faults.append(reference.fault("damaged"))


def back_up(backend: Backend, folder: Path) -> Copied:
    """Make a backup, or bring one up to date, while work goes on. Until it is whole, the earlier one stands.

    The rows come first. Objects are written before their rows and never change, so the two always agree.
    """
    snapshot, draft, objects = folder / _SNAPSHOT, folder / _DRAFT, folder / "objects"
    if folder.exists() and not (snapshot.exists() or draft.exists()) and any(folder.iterdir()):
        raise OperatorError(f"{folder} holds other files. Give a new folder, or an earlier backup to update.")
    draft.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    for leftover in draft.iterdir():
        leftover.unlink()

    def keep(key: str, data: bytes) -> None:
        with (draft / "object").open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (objects / key).parent.mkdir(parents=True, exist_ok=True)
        (draft / "object").replace(objects / key)

    with closing(_open(draft / _SNAPSHOT)) as copy:
        with backend.database.read() as source, copy.write() as target:
            if snapshot.exists():
                _require_same_programme(snapshot, source)
            copied = Copied(jobs=_copy_tables(source, target))
        needed = set()
        with copy.read() as connection:
            for reference in references(connection):
                needed.add(reference.key)
                if not (objects / reference.key).exists():
                    copied.copy(reference, backend.store.get, keep)
    os.sync()
    (draft / _SNAPSHOT).replace(snapshot)
    shutil.rmtree(draft)
    os.sync()
    for path in objects.glob("*/*/*"):
        if path.relative_to(objects).as_posix() not in needed:  # its patient was erased
            path.unlink()
    return copied


def require_backup(folder: Path) -> None:
    if not (folder / _SNAPSHOT).is_file():
        raise OperatorError(f"{folder} is not a finished backup: it has no {_SNAPSHOT}.")


def restore(backend: Backend, folder: Path) -> Copied:
    """Fill an empty database and its store. The rows come last, in one transaction, so it can be run again."""
    with backend.database.read() as connection:
        if any(connection.execute(select(table).limit(1)).first() for table in all_tables().sorted_tables):
            raise OperatorError("The database is not empty. Restore into a new data directory, or a new database.")

    def keep(key: str, data: bytes) -> None:
        backend.store.put(key, data)
        backend.store.flush([key])

    copied = Copied()
    with tempfile.TemporaryDirectory() as scratch:
        try:  # on a copy, because a backup from an older version must be migrated
            path = shutil.copyfile(folder / _SNAPSHOT, Path(scratch, _SNAPSHOT))
            with closing(sqlite3.connect(path)) as plain:  # a migration would turn an emptied file into a valid one
                plain.execute("SELECT version_num FROM alembic_version")
            copy = _open(path)
            with closing(copy), copy.read() as source:
                for reference in references(source):
                    copied.copy(reference, lambda key: (folder / "objects" / key).read_bytes(), keep)
                with backend.database.write() as target:
                    copied.jobs = _copy_tables(source, target)
                    release_all(target)
        except (exc.DatabaseError, sqlite3.DatabaseError) as error:
            raise OperatorError(f"{folder / _SNAPSHOT} is damaged. No row was restored.") from error
    return copied


def _open(path: Path) -> Database:
    database = Database(URL.create("sqlite", database=str(path)))
    migrate(database)
    return database


def _require_same_programme(snapshot: Path, source: Connection) -> None:
    """An update drops what the database no longer has, so one from the wrong database would destroy the backup."""
    with closing(sqlite3.connect(snapshot)) as earlier:
        newest = earlier.execute("SELECT id, key FROM batches ORDER BY id DESC LIMIT 1").fetchone()
    if newest and source.scalar(select(batches.c.key).where(batches.c.id == newest[0])) != newest[1]:
        raise OperatorError(f"{snapshot.parent} is a backup of another database, or of a later one. Give a new folder.")


def _copy_tables(source: Connection, target: Connection) -> int:
    """Returns the number of jobs."""
    for table in all_tables().sorted_tables:
        for rows in source.execute(select(table).execution_options(yield_per=2000)).partitions():
            target.execute(insert(table), [row._asdict() for row in rows])
        if target.dialect.name == "postgresql" and "id" in table.c:
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))
    return target.execute(select(func.count()).select_from(jobs)).scalar_one()
