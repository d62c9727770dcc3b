"""The folder that holds one local stack's database, objects, secrets and logs."""

import fcntl
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from retinaq.services.stack.ballast import Ballast
from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.paths import is_there

_LOG_BYTES = 20 << 20


class InUse(OperatorError):
    """Another process runs this directory's servers."""


@dataclass(frozen=True)
class Running:
    """What a ready stack tells the commands that want to use it."""

    pid: int
    url: str
    transient: bool  # whether it stops when its last client leaves
    settings: dict[str, Any]


class DataDir:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "retinaq.db"
        self.objects = root / "objects"
        self.secrets = root / "secrets"
        self.admin_token = root / "admin-token"
        self.admin_password = root / "admin-password"
        self.log = root / "stack.log"
        self.ballast = Ballast(root / "ballast")
        self.scratch = root / ".retinaq-scratch"  # emptied at every start
        self._running = self.scratch / "running.json"
        self._model_folder = root / "model-folder"

    def create(self) -> None:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            self.root.chmod(0o700)
            self.secrets.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise OperatorError(f"Cannot use {self.root} as the data directory: {error.strerror}.") from error

    @contextmanager
    def own(self) -> Iterator[None]:
        """Be the one process that runs its servers. The lock dies with the process, so none is ever stale."""
        self.create()
        with self._open_lock("owner") as lock:
            deadline = time.monotonic() + 1  # `is_owned` holds it for an instant
            while not try_lock(lock):
                if time.monotonic() > deadline:
                    where = f", at {running.url}" if (running := self.running()) else ""
                    raise InUse(
                        f"retinaq is already running on {self.root}{where}. Stop it, or give another --data-dir."
                    )
                time.sleep(0.05)
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.ballast.make_room(starting=True)
            self.scratch.mkdir(mode=0o700, exist_ok=True)
            yield

    def is_owned(self) -> bool:
        with self._open_lock("owner") as lock:
            return not try_lock(lock, fcntl.LOCK_SH)

    def clients_lock(self) -> IO[str]:
        """Each command that uses the stack holds this lock shared, so whoever gets it alone knows that none does."""
        return self._open_lock("clients")

    @contextmanager
    def publish(self, running: Running) -> Iterator[None]:
        write_private(self._running, json.dumps(asdict(running)))
        with self._running.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # tells a live stack's file from one that a crash left
            try:
                yield
            finally:
                self._running.unlink()

    def running(self) -> Running | None:
        try:
            with self._running.open() as file:
                return None if try_lock(file, fcntl.LOCK_SH) else Running(**json.load(file))
        except FileNotFoundError:
            return None

    def remembered_model(self) -> Path | None:
        """The model folder that was last served here. Falling back on the shipped model would change who is cleared."""
        if not is_there(self._model_folder):
            return None
        folder = self.root / json.loads(self._model_folder.read_text())
        if not folder.is_dir():
            raise OperatorError(
                f"{self.root} grades with the model in {folder}, which is not there. Give its new place with "
                "--model-dir, or go back to the shipped model with `retinaq up --shipped-model`."
            )
        return folder

    def remember_model(self, folder: Path | None) -> None:
        """None is the shipped model. A folder inside this directory is found again when the two are moved."""
        if folder is None:
            self._model_folder.unlink(missing_ok=True)
            return
        place = json.dumps(str(folder.relative_to(self.root) if folder.is_relative_to(self.root) else folder))
        if not self._model_folder.exists() or self._model_folder.read_text() != place:  # the disk may be full
            write_private(self._model_folder, place)

    def secret(self, name: str) -> str:
        return kept_secret(self.secrets / name)

    def trim_log(self) -> None:
        """Keep the log and one older part. It is copied and cut, because the children hold it open."""
        if self.log.stat().st_size > _LOG_BYTES:
            shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
            os.truncate(self.log, 0)

    def _open_lock(self, name: str) -> IO[str]:
        return (self.root / f".{name}.lock").open("a")


def try_lock(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def kept_secret(path: Path) -> str:
    """The secret in this file, generated if it is not there."""
    if not is_there(path):
        write_private(path, secrets.token_hex(32))
    return path.read_text().strip()


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
