"""Copying the database and its objects to a backup folder, and back."""

import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, Connection, exc, func, insert, select

from retinaq.services.messages.destinations import pause_gateways
from retinaq.services.operations.backup_folder import BackupFolder, DamagedFile
from retinaq.services.operations.backup_losses import losses
from retinaq.services.operations.consistency import Reference, references
from retinaq.services.stack.data_dir import DataDir
from retinaq.shared.changes import forget_cursors
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.engine import Database
from retinaq.shared.database.schema import all_tables, migrate
from retinaq.shared.errors import OperatorError, RefusedObject
from retinaq.shared.jobs.leases import release_all
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.store import MissingObject

type _Read = Callable[[str], bytes]


@dataclass
class Copied:
    jobs: int = 0
    objects: int = 0
    mended: int = 0  # of those objects, how many took the place of a damaged copy
    paused_gateways: int = 0
    faults: list[str] = field(default_factory=list)

    def copy(self, reference: Reference, read: _Read, write: Callable[[str, bytes], None]) -> bool:
        data = _whole(reference, read)
        if isinstance(data, str):
            self.faults.append(reference.fault(data))
            return False
        write(reference.key, data)
        self.objects += 1
        return True


def back_up(backend: Backend, root: Path, passphrase: str | None = None) -> Copied:
    """Make a backup, or bring one up to date, while work goes on. Until it is whole, the earlier one stands.

    The rows come first. Objects are written before their rows and never change, so the two always agree.
    """
    folder = BackupFolder.prepare(root, passphrase)
    with _scratch(backend) as scratch:
        # Nothing in the clear touches an encrypted backup's disk, where even a deleted file can be read.
        snapshot = (Path(scratch) if folder.is_encrypted else folder.draft) / "new.db"
        with closing(_open(snapshot)) as copy, backend.database.read() as source, copy.write() as target:
            copied = Copied(jobs=_copy_tables(source, target))
        if folder.snapshot.exists():
            _require_no_loss(folder, snapshot)
        needed = set()
        with closing(_open(snapshot)) as copy, copy.read() as connection:
            for reference in references(connection):
                needed.add(reference.key)
                kept = _whole(reference, folder.get)
                if isinstance(kept, str) and copied.copy(reference, backend.store.get, folder.put):
                    copied.mended += kept != "missing"
        folder.replace_snapshot(snapshot)
    folder.keep_only(needed)  # the rest were of patients who have been erased
    return copied


def restore(backend: Backend, root: Path, passphrase: str | None = None) -> Copied:
    """Fill an empty database and its store. The rows come last, in one transaction, so it can be run again."""
    folder = BackupFolder.open(root, passphrase)
    with backend.database.read() as connection:
        if any(connection.execute(select(table).limit(1)).first() for table in all_tables().sorted_tables):
            raise OperatorError("The database is not empty. Restore into a new data directory, or a new database.")

    def keep(key: str, data: bytes) -> None:
        backend.store.put(key, data)
        backend.store.flush([key])

    copied = Copied()
    with _scratch(backend) as scratch:
        try:  # on a copy, because a backup from an older version must be migrated
            folder.copy_snapshot(path := Path(scratch, "snapshot.db"))
            with closing(sqlite3.connect(path)) as plain:  # a migration would turn an emptied file into a valid one
                plain.execute("SELECT version_num FROM alembic_version")
            copy = _open(path)
            with closing(copy), copy.read() as source:
                for reference in references(source):
                    copied.copy(reference, folder.get, keep)
                with backend.database.write() as target:
                    copied.jobs = _copy_tables(source, target)
                    release_all(target)
                    forget_cursors(target)
                    copied.paused_gateways = pause_gateways(target)
        except (exc.DatabaseError, sqlite3.DatabaseError, DamagedFile) as error:
            raise OperatorError(f"{folder.snapshot} is damaged. No row was restored.") from error
    return copied


def _whole(reference: Reference, read: _Read) -> bytes | str:
    """The object's bytes, or a word for what is wrong with it."""
    try:
        data = read(reference.key)
    except (MissingObject, FileNotFoundError):
        return "missing"
    except RefusedObject:
        return "refused by the store"
    except (DamagedFile, OSError):
        return "damaged"
    return data if reference.matches(data) else "damaged"


def _scratch(backend: Backend) -> tempfile.TemporaryDirectory[str]:
    """In the data directory if there is one, which is private and is cleared of what a crash leaves."""
    own = DataDir(backend.settings.data_dir).scratch
    return tempfile.TemporaryDirectory(dir=own if own.is_dir() else None)


def _open(path: Path) -> Database:
    database = Database(URL.create("sqlite", database=str(path)))
    migrate(database)
    return database


def _require_no_loss(folder: BackupFolder, new: Path) -> None:
    """An update drops what the database lacks, so one from another database, or an older state, would destroy it."""
    earlier = new.with_name("earlier.db") if folder.is_encrypted else folder.snapshot
    try:
        if folder.is_encrypted:
            folder.copy_snapshot(earlier)
        lost = losses(earlier, new)
        problem = lost and f"is a backup of another database, or of a later state: this one lacks {', '.join(lost)}"
    except (sqlite3.DatabaseError, DamagedFile):
        problem = "has a damaged snapshot, so there is no telling what an update would drop"
    if problem:
        folder.discard_draft()
        raise OperatorError(f"{folder.root} {problem}. Nothing was changed. Give a new folder.")


def _copy_tables(source: Connection, target: Connection) -> int:
    """Returns the number of jobs."""
    for table in all_tables().sorted_tables:
        for rows in source.execute(select(table).execution_options(yield_per=2000)).partitions():
            target.execute(insert(table), [row._asdict() for row in rows])
        if target.dialect.name == "postgresql" and "id" in table.c:
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))
    return target.execute(select(func.count()).select_from(jobs)).scalar_one()
