"""A backup is a plain folder, whatever the database and store that it came from or goes to.

retinaq-backup.db   one snapshot of every table, as SQLite
objects/            every object that the snapshot needs, under its key

In an encrypted backup each of those is an age file, with `.age` after its name. They are encrypted to the identity in
`retinaq-backup.key.age`, and that to the passphrase, whose slow stretching is thus done once and not for every file.
"""

import os
import shutil
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
import pyrage

from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.paths import is_there

_SNAPSHOT = "retinaq-backup.db"
_DRAFT = "retinaq-backup.unfinished"
_KEY = "retinaq-backup.key.age"
_SHORTEST_PASSPHRASE = 12


class DamagedFile(Exception):
    """An encrypted file is not as it was written."""


def is_encrypted(root: Path) -> bool:
    return is_there(root / _KEY) or is_there(root / f"{_SNAPSHOT}.age")


def is_backup(root: Path) -> bool:
    """Whether a backup was ever finished here."""
    return (root / _SNAPSHOT).is_file() or (root / f"{_SNAPSHOT}.age").is_file()


def require_backup(root: Path) -> None:
    if not is_backup(root):
        raise OperatorError(f"{root} is not a finished backup: it has no {_SNAPSHOT}.")


def announcement(root: Path, data_dir: Path | None) -> str:
    """Where a new backup is going. The mount point of a stick that is not plugged in is a folder like any other."""
    place = next(folder for folder in (root.resolve(), *root.resolve().parents) if folder.exists())
    mounts = [mount for mount in psutil.disk_partitions(all=True) if place.is_relative_to(mount.mountpoint)]
    disk = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    named = f"the disk {disk.device}, mounted at {disk.mountpoint}," if disk else "a disk"
    said = f"Starting a new backup in {root}, on {named} with {shutil.disk_usage(place).free / 1e9:.1f} GB free."
    if data_dir and data_dir.exists() and data_dir.stat().st_dev == place.stat().st_dev:
        said += "\nThat disk holds the data directory too, so both would be lost together. Is the stick plugged in?"
    return said


class BackupFolder:
    def __init__(self, root: Path, identity: pyrage.x25519.Identity | None) -> None:
        self.root = root
        self.is_encrypted = identity is not None
        self._identity = identity
        self._suffix = ".age" if identity else ""
        self._objects = root / "objects"
        self.snapshot = root / f"{_SNAPSHOT}{self._suffix}"
        self.draft = root / _DRAFT

    @classmethod
    def open(cls, root: Path, passphrase: str | None) -> Self:
        if not is_encrypted(root):
            return cls(root, None)
        if not passphrase:
            raise OperatorError(f"{root} is encrypted. Give its passphrase.")
        try:
            secret = pyrage.passphrase.decrypt((root / _KEY).read_bytes(), _as_typed_anywhere(passphrase))
        except pyrage.DecryptError:
            raise OperatorError(f"The passphrase does not open {root / _KEY}.") from None
        return cls(root, pyrage.x25519.Identity.from_str(secret.decode().strip()))

    @classmethod
    def prepare(cls, root: Path, passphrase: str | None) -> Self:
        """An earlier backup, or a new one, with an empty `draft` folder in it."""
        begun = is_backup(root) or (root / _DRAFT).exists()
        if not begun and root.exists() and any(path.name != "lost+found" for path in root.iterdir()):
            raise OperatorError(f"{root} holds other files. Give a new folder, or an earlier backup to update.")
        needs_key = bool(passphrase) and not is_encrypted(root)
        if needs_key and (is_backup(root) or (root / "objects").exists()):
            raise OperatorError(f"{root} holds a backup that is not encrypted. Give a new folder, and delete that one.")
        if passphrase and needs_key and len(passphrase) < _SHORTEST_PASSPHRASE:
            raise OperatorError(f"The passphrase must have at least {_SHORTEST_PASSPHRASE} characters.")
        folder = cls(root, pyrage.x25519.Identity.generate()) if needs_key else cls.open(root, passphrase)
        folder.draft.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):  # the file system of most sticks has no modes
            root.chmod(0o700)
        for leftover in folder.draft.iterdir():
            leftover.unlink()
        if passphrase and needs_key:
            secret = f"{folder._identity}\n".encode()
            folder._write(root / _KEY, pyrage.passphrase.encrypt(secret, _as_typed_anywhere(passphrase)))
        return folder

    def get(self, key: str) -> bytes:
        data = self._path(key).read_bytes()
        try:
            return pyrage.decrypt(data, [self._identity]) if self._identity else data
        except (pyrage.DecryptError, OSError) as error:
            raise DamagedFile from error

    def put(self, key: str, data: bytes) -> None:
        self._write(self._path(key), pyrage.encrypt(data, [self._identity.to_public()]) if self._identity else data)

    def keep_only(self, keys: Collection[str]) -> None:
        for path in self._objects.glob("*/*/*"):
            if path.relative_to(self._objects).as_posix().removesuffix(self._suffix) not in keys:
                path.unlink()

    def copy_snapshot(self, target: Path) -> None:
        """As a plain SQLite file."""
        if not self._identity:
            shutil.copyfile(self.snapshot, target)
            return
        with self.snapshot.open("rb") as sealed, target.open("wb") as plain:
            try:
                pyrage.decrypt_io(sealed, plain, [self._identity])
            except (pyrage.DecryptError, OSError) as error:
                raise DamagedFile from error

    def replace_snapshot(self, new: Path) -> None:
        """The one step that makes the update the backup. Everything that it needs is on the disk before."""
        if self._identity:
            with new.open("rb") as plain, (new := self.draft / self.snapshot.name).open("wb") as sealed:
                pyrage.encrypt_io(plain, sealed, [self._identity.to_public()])
        os.sync()
        new.replace(self.snapshot)
        self.discard_draft()
        os.sync()

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft)

    def _path(self, key: str) -> Path:
        return self._objects / f"{key}{self._suffix}"

    def _write(self, path: Path, data: bytes) -> None:
        with (self.draft / "object").open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        (self.draft / "object").replace(path)


def _as_typed_anywhere(passphrase: str) -> str:
    """Keyboards differ in whether an accent is a character of its own."""
    return unicodedata.normalize("NFC", passphrase)
