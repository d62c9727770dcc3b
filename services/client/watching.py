"""Following a camera's export folder."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retinaq.services.client.contents import Contents
from retinaq.services.client.screening import Screening
from retinaq.services.client.summary import print_visit
from retinaq.services.client.transfer import Outgoing
from retinaq.services.intake.manifest import Enclosed, Matches
from retinaq.services.intake.problems import Kind
from retinaq.services.intake.schemas import Advice, Announcement, Visit
from retinaq.services.intake.sources import Finder, Source, is_litter
from retinaq.shared.domain import Status
from retinaq.shared.photographs import UnreadablePhotograph, decode
from retinaq.shared.refusal import Refusal
from retinaq.shared.tables.reading import is_table

_TICK_SECONDS = 0.2
_SETTLED_SECONDS = 1
_ABANDONED_SECONDS = 30
_UNFINISHED_NAMES = (".tmp", ".part", ".partial", ".filepart", ".crdownload")
_USUAL_AT_A_CAMP = (Kind.ROW_WITHOUT_FILE, Kind.FILE_WITHOUT_ROW, Kind.UNIDENTIFIED)  # until the rest is typed or taken
_ONE_PATIENT = 4  # more photographs at once than this are a backlog, and nobody is waiting on them


@dataclass
class _File:
    signature: tuple[int, int]
    unchanged_since: float
    checked: bool = False
    taken: bool = False


class ExportFolder:
    """Gives each file once it is complete, and again if it changes.

    A file is complete when it has stopped changing and decodes whole. One that never does is given after a longer
    wait, so that it is rejected in plain view.
    """

    def __init__(self, folder: Path, finder: Finder) -> None:
        self._folder, self._finder = folder, finder
        self._files: dict[Path, _File] = {}

    def complete_files(self, now: float) -> list[Source]:
        complete = []
        for file, path in self._finder.walk(self._folder):
            if is_litter(path) or path.casefold().endswith(_UNFINISHED_NAMES):
                continue
            state = self._state(file, now)
            if state is None or state.taken or now - state.unchanged_since < _SETTLED_SECONDS:
                continue
            abandoned = now - state.unchanged_since >= _ABANDONED_SECONDS
            if abandoned or not state.checked:
                state.checked = True
                sources = list(self._finder.in_file(file, path))
                # An archive's list of entries is written last, so one that can be listed is complete.
                if abandoned or all(source.path != path or _is_whole(source) for source in sources):
                    state.taken = True
                    complete += sources
        return complete

    def _state(self, file: Path, now: float) -> _File | None:
        try:
            status = file.stat()
        except OSError:  # renamed since it was listed
            return None
        signature, state = (status.st_size, status.st_mtime_ns), self._files.get(file)
        if state is None:
            age = time.time() - max(status.st_mtime, status.st_ctime)
            state = self._files[file] = _File(signature, now - age if age > _ABANDONED_SECONDS else now)
        elif state.signature != signature:
            state = self._files[file] = _File(signature, now)
        return state


def _is_whole(source: Source) -> bool:
    if is_table(source.path):
        return True
    try:
        decode(source.read(), min_side=1)
    except (UnreadablePhotograph, MemoryError):
        return False
    return True


class Watch:
    """Sends what appears, keeps the results file up to date, and says what to do with each patient."""

    def __init__(self, screening: Screening, folder: ExportFolder) -> None:
        self._screening, self._folder = screening, folder
        self._sent: dict[str, Announcement] = {}  # a file may be gone by the time its row is typed
        self._contents = Contents(screening)
        self._tables: dict[str, Source] = {}
        self._enclosed = Enclosed()
        self._first_names: dict[str | None, str] = {}  # of each content
        self._told: set[str] = set()
        self._said: dict[int, Visit] = {}
        self._manifest_version: int | None = None
        self._counts: object = None
        self._busy = False
        self.matches = Matches()

    def run(self) -> None:
        """Until interrupted."""
        while True:
            started = time.monotonic()
            new = self._folder.complete_files(started)
            pause = max(_TICK_SECONDS, 0 if new else 4 * (time.monotonic() - started))
            self.send(new)
            if self._busy:
                self.report()
            time.sleep(min(pause, 1))

    def send(self, new: Sequence[Source]) -> None:
        """Send these files, and what the manifest now says of them and of the earlier ones."""
        screening, before = self._screening, self.matches
        manifest = screening.order.manifest
        version = manifest.stat().st_mtime_ns if manifest and manifest.exists() else None
        if not new and version == self._manifest_version:
            return
        self._manifest_version = version
        photographs = {source.path: source for source in self._without_the_manifest(new)}
        self._sent |= {path: Outgoing(source).announcement() for path, source in photographs.items()}
        self._contents.note_new([self._sent[path] for path in photographs])
        self._tell_of_renames(photographs)
        self._match(photographs)
        said = self.matches.details
        changed = [path for path, details in said.items() if details != before.details.get(path)]
        asked = list(dict.fromkeys([*photographs, *changed]))
        held = screening.restate([self._sent[path].model_copy(update={"details": said.get(path)}) for path in asked])
        there = {path for path, receipt in zip(asked, held, strict=True) if receipt}
        missing = [source for path, source in photographs.items() if path not in there]
        screening.already_there += len(photographs) - len(missing)
        if self.matches.rows != before.rows:
            screening.server.send_rows(screening.batch, self.matches.rows)
        list(screening.send(missing, self.matches, bulk=len(missing) > _ONE_PATIENT, ask=False))
        if self.matches.problems != before.problems:
            screening.server.keep_warnings(screening.batch, self.matches.problems)
        if there.intersection(changed):
            self._tell_problems()
        self._busy, self._counts = True, None

    def _without_the_manifest(self, new: Sequence[Source]) -> list[Source]:
        """A sheet that has been the manifest stays so, though a copy appears or it is caught half saved."""
        self._tables |= {source.path: source for source in new if is_table(source.path)}
        if self._enclosed.sheet:
            self._enclosed = Enclosed(self._tables[self._enclosed.sheet.path])
        elif any(is_table(source.path) for source in new):
            self._enclosed = self._screening.order.enclosed(self._tables.values())
        return [source for source in new if source is not self._enclosed.sheet]

    def _match(self, fresh: Collection[str]) -> None:
        try:
            self.matches = self._screening.order.matches(self._sent, self._enclosed, self._contents.earlier)
        except Refusal as refusal:  # it may be half saved; the photographs are graded meanwhile
            self._screening.console.print(str(refusal), style="red")
            standing = {path: details for path, details in self.matches.details.items() if path not in fresh}
            self.matches = replace(self.matches, details=standing)
        self._contents.note_said(self.matches)

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._screening.console.print(message, style="yellow")

    def _tell_of_renames(self, paths: Collection[str]) -> None:
        for path in paths:
            sha256 = self._sent[path].sha256
            if sha256 and (first := self._first_names.setdefault(sha256, path)) != path:
                self._tell(f"{path} is {first} under a new name. Both are on record: correct it on the batch's page.")

    def _tell_problems(self) -> None:
        for problem in self._screening.server.problems(self._screening.batch):
            if problem.kind not in _USUAL_AT_A_CAMP:
                self._tell(problem.message)

    def report(self) -> None:
        """Say what is new, while the patient is still there to put it right."""
        screening = self._screening
        status = screening.server.progress(screening.batch)
        self._busy = status.finished < status.total
        if self._counts == (status.finished, status.total):
            return
        self._counts = status.finished, status.total
        for visit in reversed(list(screening.server.visits(screening.batch))):
            if visit.advice is not Advice.WAIT and self._said.get(visit.episode) != visit:
                self._said[visit.episode] = visit
                print_visit(screening.console, visit)
        self._tell_problems()
        try:
            screening.write_results(afresh=False)
        except Refusal as refusal:  # such as a full disk; it is written again with the next result
            self._tell(str(refusal))
        for job in screening.jobs:
            if job.status in (Status.REJECTED, Status.FAILED):
                self._tell(f"{job.file} is {job.status}: {job.reason}")
