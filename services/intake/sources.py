"""Finding the files in folders and ZIP archives. Nothing is ever unpacked under its own name."""

import errno
import io
import os
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Self

from retinaq.shared.photographs.limits import (
    MAX_ARCHIVE_ENTRIES,
    MAX_UNPACKED_BYTES,
    UnreadablePhotograph,
    check_file_size,
)
from retinaq.shared.refusal import Refusal
from retinaq.shared.runtime.paths import is_there
from retinaq.shared.tables.reading import is_table

MAX_PATH_BYTES = 1024
_LITTER = re.compile(
    r"(^|/)(__MACOSX|\.Spotlight-V100|\.Trash(es|-\d+)?|\.fseventsd|\$RECYCLE\.BIN|System Volume Information)/"
    r"|(^|/)(\._[^/]*|~\$[^/]*|\.~lock\.[^/]*|\.DS_Store|(eh)?Thumbs\.db|desktop\.ini|DICOMDIR)$",
    re.IGNORECASE,
)
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_OFFICE_ENTRIES = {"[Content_Types].xml", "mimetype"}
_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}  # how Python holds such bytes
_DEEPEST_ARCHIVE = 2
_MAX_DIRECTORY_BYTES = 512 * MAX_ARCHIVE_ENTRIES
_TOO_MANY = f"the archive has more than the limit of {MAX_ARCHIVE_ENTRIES:,} entries"

type _Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Source:
    """A file, under its `path` relative to the folder or archive that was given."""

    path: str
    size: int
    load: Callable[[], bytes]

    def read(self) -> bytes:
        """Raises `UnreadablePhotograph` for a file past the size limit, and one that cannot be got at."""
        check_file_size(self.size)
        try:
            return self.load()
        except OSError as error:
            raise UnreadablePhotograph(f"the file cannot be opened ({error.strerror})") from error


def refused(path: str, size: int, reason: str) -> Source:
    def load() -> bytes:
        raise UnreadablePhotograph(reason)

    return Source(path, max(size, 1), load)


def clean_path(name: str) -> str:
    """A relative path with forward slashes that cannot leave its folder, and that any database or terminal can hold.

    The bytes of a name that is not UTF-8 are read as Latin-1, so that names which differ stay apart.
    """
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", name.translate(_AS_LATIN_1))
    parts = (part for part in re.split(r"[/\\]", text) if not re.fullmatch(r"\.{0,2}|[A-Za-z]:", part))
    path = "/".join(parts)
    if len(path.encode()) > MAX_PATH_BYTES:
        path = "\u2026" + path.encode()[3 - MAX_PATH_BYTES :].decode(errors="ignore")
    return path or "unnamed"


def is_litter(path: str) -> bool:
    """Whether an operating system or a DICOM writer left this file for its own use."""
    return bool(_LITTER.search(path))


def is_zip(start: bytes) -> bool:
    return start.startswith(_ZIP_SIGNATURES)


class Finder:
    """Lists sources, which can be read until it is closed. `skipped` counts system litter."""

    def __init__(self, ignore: Collection[Path] = ()) -> None:
        self.skipped = 0
        self._open: dict[int, tuple[_Opener, zipfile.ZipFile]] = {}
        self._ignore = {path.resolve() for path in ignore}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for depth in list(self._open):
            self._close(depth)

    def find(self, given: Sequence[Path]) -> list[Source]:
        """Every file in these files, folders and archives. Where two paths would be equal, each gains its folder."""
        roots = list(dict.fromkeys(Path(os.path.abspath(path)) for path in given))  # noqa: PTH100 (links stay)
        if missing := [str(root) for root in roots if not is_there(root)]:
            raise Refusal(f"There is no file or folder {', '.join(missing)}.")
        found = []
        folders = {root for root in roots if root.is_dir()}
        for root in roots:
            if not folders.isdisjoint(root.parents):
                continue  # it is found with the folder above it
            if root in folders:
                found += [(root, source) for file, path in self.walk(root) for source in self.in_file(file, path)]
            else:
                sources = list(self.in_file(root, clean_path(root.name), prefix=""))
                is_archive = [source.path for source in sources] != [clean_path(root.name)]
                found += [(root if is_archive else root.parent, source) for source in sources]
        uses = Counter(path for _, path in {(folder, source.path) for folder, source in found})
        common = os.path.commonpath([folder for folder, _ in found] or [Path()])
        return [
            replace(source, path=clean_path(str(folder.relative_to(common) / source.path)))
            if uses[source.path] > 1
            else source
            for folder, source in found
        ]

    def walk(self, root: Path) -> Iterator[tuple[Path, str]]:
        """Each file under a folder, with its relative path. A folder that cannot be listed comes as a file."""
        visited, pending = set(), [root]
        while pending:
            folder = pending.pop()
            real = folder.resolve()
            if real in visited or (real in self._ignore and folder != root):
                continue
            visited.add(real)
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError:
                if not is_litter(f"{folder.name}/"):
                    yield folder, clean_path(str(folder.relative_to(root.parent)))
                continue
            pending += [Path(entry.path) for entry in reversed(entries) if entry.is_dir()]
            for entry in entries:
                if not entry.is_dir() and real / entry.name not in self._ignore:
                    yield Path(entry.path), clean_path(os.path.relpath(entry.path, root))

    def in_file(self, file: Path, path: str, prefix: str | None = None) -> Iterator[Source]:
        """The file itself, or an archive's entries, whose paths start with the archive's own unless `prefix` does."""
        if is_litter(path):
            self.skipped += 1
            return
        try:
            status = file.stat()
            if not stat.S_ISREG(status.st_mode):
                yield refused(path, 0, "it is not an ordinary file, or it is a folder that cannot be opened")
                return
            with file.open("rb") as stream:
                start = stream.read(4)
        except OSError as error:
            yield refused(path, 0, f"the file cannot be opened ({error.strerror})")
            return
        if is_zip(start) and not is_table(path):
            yield from self.in_archive(
                lambda: file.open("rb"), path, status.st_size, f"{path}/" if prefix is None else prefix
            )
        else:
            yield Source(path, status.st_size, file.read_bytes)

    def in_archive(self, opener: _Opener, path: str, size: int, prefix: str = "") -> list[Source]:
        """The entries of a ZIP archive. One that is damaged or past a limit comes as a single refused file."""
        try:
            return list(self._entries(opener, prefix, 1, _Allowance())) or [
                refused(path, size, "the archive holds no photographs")
            ]
        except UnreadablePhotograph as error:
            return [refused(path, size, str(error))]
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise
            return [refused(path, size, f"the archive cannot be read ({error.strerror})")]

    def _entries(self, opener: _Opener, prefix: str, depth: int, allowance: "_Allowance") -> Iterator[Source]:
        entries = self._archive(opener, depth).infolist()
        if any(entry.filename in _OFFICE_ENTRIES for entry in entries):
            raise UnreadablePhotograph("this is a spreadsheet or another office document, not a photograph")
        allowance.spend(entries)
        for entry in entries:
            path = clean_path(prefix + entry.filename)
            if entry.filename.endswith(("/", "\\")):
                continue
            if is_litter(path):
                self.skipped += 1
            elif depth < _DEEPEST_ARCHIVE and path.casefold().endswith(".zip"):
                inner = partial(self._unpacked, opener, depth, entry, tempfile.TemporaryFile)
                try:
                    yield from self._entries(inner, f"{path}/", depth + 1, allowance)
                except UnreadablePhotograph as error:
                    yield refused(path, entry.file_size, str(error))
            else:
                yield Source(path, entry.file_size, partial(self._entry_bytes, opener, depth, entry))

    def _entry_bytes(self, opener: _Opener, depth: int, entry: zipfile.ZipInfo) -> bytes:
        data = self._unpacked(opener, depth, entry, io.BytesIO).read()
        if is_zip(data) and not is_table(entry.filename):
            raise UnreadablePhotograph("this is an office document or an archive too deep inside others to be opened")
        return data

    def _unpacked(self, opener: _Opener, depth: int, entry: zipfile.ZipInfo, new_file: _Opener) -> IO[bytes]:
        target = new_file()
        _unpack(self._archive(opener, depth), entry, target)
        target.seek(0)
        return target

    def _archive(self, opener: _Opener, depth: int) -> zipfile.ZipFile:
        """Only the last one at each depth stays open: a camera may export an archive for every patient."""
        if depth not in self._open or self._open[depth][0] is not opener:
            self._close(depth)
            self._open[depth] = opener, _open_archive(opener)
        return self._open[depth][1]

    def _close(self, depth: int) -> None:
        if (held := self._open.pop(depth, None)) and held[1].fp:
            held[1].fp.close()


class _Allowance:
    """The limits, which an archive shares with the archives inside it."""

    def __init__(self) -> None:
        self._entries = self._bytes = 0

    def spend(self, entries: Sequence[zipfile.ZipInfo]) -> None:
        self._entries += len(entries)
        self._bytes += sum(entry.file_size for entry in entries)
        if self._entries > MAX_ARCHIVE_ENTRIES:
            raise UnreadablePhotograph(_TOO_MANY)
        if self._bytes > MAX_UNPACKED_BYTES:
            raise UnreadablePhotograph(f"the archive unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB")


def _open_archive(opener: _Opener) -> zipfile.ZipFile:
    with ExitStack() as on_error:
        try:
            file = on_error.enter_context(opener())
            # zipfile has no public way to the size of the list of entries, short of loading all of it.
            end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
            if end and end[zipfile._ECD_SIZE] > _MAX_DIRECTORY_BYTES:  # type: ignore[attr-defined]
                raise UnreadablePhotograph(_TOO_MANY)
            try:
                archive = zipfile.ZipFile(file, metadata_encoding="utf-8")  # macOS writes it without saying so
            except UnicodeDecodeError:
                archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
            raise UnreadablePhotograph("the ZIP archive is truncated or corrupt: copy it again") from error
        on_error.pop_all()
    return archive


def _unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, target: IO[bytes]) -> None:
    if entry.flag_bits & 1:
        raise UnreadablePhotograph("the archive has a password: unpack it, and send the folder")
    # Only these two are unpacked a block at a time, and so cannot swell past the size that they declare.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadablePhotograph("the archive uses an unusual compression: unpack it, and send the folder")
    try:
        with archive.open(entry) as stream:
            shutil.copyfileobj(stream, target, 2**20)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise UnreadablePhotograph("the file is corrupt inside its archive: copy the archive again") from error
