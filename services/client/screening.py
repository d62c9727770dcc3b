"""One run of `retinaq screen`: files in, results out."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from rich import progress
from rich.console import Console

from retinaq.services.client import transfer
from retinaq.services.client.server import Server
from retinaq.services.intake.manifest import (
    DateOrder,
    Enclosed,
    Manifest,
    Matches,
    find_enclosed,
    match,
    read_enclosed,
    read_manifest,
)
from retinaq.services.intake.results_csv import results_csv
from retinaq.services.intake.schemas import Announcement, Job, NewBatch, Receipt
from retinaq.services.intake.sources import Source
from retinaq.shared.domain import OUTCOMES
from retinaq.shared.refusal import Refusal
from retinaq.shared.tables.reading import MAX_SHEET_BYTES

_POLL_SECONDS = 0.5
_QUICK_POLL_SECONDS = 0.05
_NEARLY_DONE = 4
_FILES_A_QUESTION = 64


@dataclass(frozen=True)
class Order:
    """What the user asked for."""

    paths: Sequence[Path]
    batch: NewBatch
    out: Path
    manifest: Path | None = None
    date_order: DateOrder | None = None
    masks: Path | None = None
    resume: bool = True

    @property
    def problems_file(self) -> Path:
        return self.out.parent / f"{self.out.stem}.problems.txt"

    @property
    def own_files(self) -> list[Path]:
        """What may lie among the photographs, and is not one."""
        return [path for path in (self.out, self.problems_file, self.manifest, self.masks) if path]

    def enclosed(self, sources: Iterable[Source]) -> Enclosed:
        """The manifest among these files, unless the user has named one."""
        return Enclosed() if self.manifest else find_enclosed(sources)

    def matches(
        self,
        files: Iterable[str],
        enclosed: Enclosed | None = None,
        earlier: Mapping[str, Collection[str]] | None = None,
    ) -> Matches:
        enclosed = enclosed or Enclosed()
        if enclosed.sheet:
            manifest = read_enclosed(enclosed.sheet, self.date_order)
        elif self.manifest:
            manifest = self._read(self.manifest)
        else:
            return Matches(problems=enclosed.problems)
        folders = [(path if path.is_dir() else path.parent).resolve().name for path in self.paths]
        return match(manifest, files, [*folders, *(path.stem for path in self.paths)], earlier)

    def _read(self, manifest: Path) -> Manifest:
        try:
            with manifest.open("rb") as file:
                data = file.read(MAX_SHEET_BYTES + 1)
        except OSError as error:
            raise Refusal(f"The manifest {manifest} cannot be opened: {error.strerror}.") from error
        return read_manifest(data, self.date_order)

    def check_out(self) -> None:
        """Find out now, and not after an hour's grading, that the results cannot be written."""
        inputs = {path.resolve() for path in (*self.paths, self.manifest) if path}
        if self.out.resolve() in inputs:
            raise Refusal(f"--out {self.out} would overwrite one of the inputs.")
        if self.masks and self.masks.resolve() in inputs:
            raise Refusal("--masks needs a folder of its own, or the masks would be taken for photographs next time.")
        try:
            self.out.parent.mkdir(parents=True, exist_ok=True)
            existed = self.out.exists()
            self.out.open("a").close()
            if not existed:
                self.out.unlink()
            if self.masks:
                self.masks.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"{error.filename} cannot be written: {error.strerror}.") from error


class Screening:
    """The batch on the server, and the jobs in it that are this run's."""

    def __init__(self, server: Server, order: Order, first: Sequence[Source], console: Console) -> None:
        self.server, self.order, self.console = server, order, console
        resume = transfer.sample(first) if order.resume else []
        self.batch, self.resumed = server.open_batch(order.batch.model_copy(update={"resume": resume}))
        self._jobs: dict[int, Job | None] = {}
        self._profiles: set[str] = set()  # the cameras' profiles that the results have named
        self.already_there = 0
        if self.resumed:
            server.retry_failed(self.batch)

    @property
    def jobs(self) -> list[Job]:
        return [job for job in self._jobs.values() if job]

    def send(self, sources: Sequence[Source], matches: Matches, *, bulk: bool, ask: bool) -> Iterable[int]:
        """Yields how many more files have a job. With `ask`, the server is first asked which it has."""
        files = [transfer.Outgoing(source, matches.details.get(source.path)) for source in sources]
        for step in transfer.send(self.server, self.batch, files, resumed=ask, bulk=bulk):
            self._jobs |= dict.fromkeys(receipt.id for receipt in step.receipts)
            self.already_there += 0 if step.sent else len(step.receipts)
            yield len(step.receipts)

    def restate(self, files: Sequence[Announcement]) -> list[Receipt | None]:
        """Each file's job, if it has one. What would give it to another patient waits for a person."""
        receipts = []
        for some in batched(files, _FILES_A_QUESTION):
            receipts += self.server.announce(self.batch, some, hold=True)
        self._jobs |= dict.fromkeys(receipt.id for receipt in receipts if receipt)
        return receipts

    def send_the_rest(self, matches: Matches) -> None:
        """The manifest's rows that go to their patients by ID, and its problems, which the batch's page shows."""
        if matches != Matches():
            self.server.send_rows(self.batch, matches.rows)
            self.server.keep_warnings(self.batch, matches.problems)

    def run(self, sources: Sequence[Source], matches: Matches) -> None:
        """Send the files and wait for every outcome, with a bar for each."""
        with progress_bars(self.console) as bars:
            sent = bars.add_task("Sending", total=len(sources))
            graded = bars.add_task("Grading", total=len(sources))

            def unfinished() -> int:
                status = self.server.progress(self.batch)
                bars.update(graded, completed=status.finished, total=max(status.total, len(sources)))
                return status.total - status.finished

            self.server.send_rows(
                self.batch, matches.rows
            )  # first too, so that nobody is cleared without their history
            polled = time.monotonic()
            for count in self.send(sources, matches, bulk=len(sources) > 1, ask=self.resumed):
                bars.advance(sent, count)
                if time.monotonic() - polled > _POLL_SECONDS:
                    unfinished()
                    polled = time.monotonic()
            self.send_the_rest(matches)
            while left := unfinished():
                time.sleep(_POLL_SECONDS if left > _NEARLY_DONE else _QUICK_POLL_SECONDS)

    def write_results(self, *, afresh: bool = True) -> None:
        """Unless `afresh`, jobs that were seen finished are fetched again only when a camera has a new profile."""
        unfinished = [id_ for id_, job in self._jobs.items() if afresh or not job or job.status not in OUTCOMES]
        self._fetch_from(min(unfinished, default=max(self._jobs, default=None)))
        profiles = {job.result.camera_profile for job in self.jobs if job.result} - {""}
        if not (afresh or profiles <= self._profiles):
            self._fetch_from(min(self._jobs))
        self._profiles |= profiles
        try:
            self.order.out.write_text("".join(results_csv(self.jobs)), encoding="utf-8", newline="")
        except OSError as error:
            advice = "Nothing is lost: run the command again with another --out."
            raise Refusal(f"{self.order.out} cannot be written: {error.strerror}. {advice}") from error

    def _fetch_from(self, first: int | None) -> None:
        if first:
            fetched = self.server.jobs(self.batch, after=first - 1 or None)
            self._jobs |= {job.id: job for job in fetched if job.id in self._jobs}

    def write_masks(self, folder: Path) -> list[str]:
        """Returns what went wrong."""
        from retinaq.services.client.masks import write_masks  # OpenCV is slow to import

        with progress_bars(self.console) as bars:
            outcomes = write_masks(self.server, self.jobs, folder)
            return list(filter(None, bars.track(outcomes, total=len(self.jobs), description="Masks")))


def progress_bars(console: Console) -> progress.Progress:
    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    return progress.Progress("{task.description}", *columns, console=console, refresh_per_second=2)
