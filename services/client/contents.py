"""Whose photographs each path of a watched folder has held."""

from collections import defaultdict
from collections.abc import Sequence

from retinaq.services.client.screening import Screening
from retinaq.services.intake.manifest import Matches
from retinaq.services.intake.schemas import Announcement
from retinaq.shared.register.file_names import NamePattern


class Contents:
    """Some cameras write every patient's photographs to the same few names. `earlier` has each path's past patients."""

    def __init__(self, screening: Screening) -> None:
        self._screening = screening
        self._pattern = NamePattern(screening.order.batch.pattern)
        latest = {job.file: job.patient for job in screening.server.jobs(screening.batch)}
        self._paths = set(latest)
        self._first_said = {path: patient for path, patient in latest.items() if patient}
        self.earlier: dict[str, set[str]] = defaultdict(set)

    def note_new(self, files: Sequence[Announcement]) -> None:
        """Call it before the files are sent. A name that gives an ID is that patient's for good."""
        reused = [file for file in files if file.file in self._paths and not self._pattern.read(file.file).patient]
        self._paths |= {file.file for file in files}
        if not reused:
            return
        held = {receipt.file: receipt.id for receipt in self._screening.restate(reused) if receipt}
        paths = {file.file for file in reused}
        for job in self._screening.server.jobs(self._screening.batch):
            if job.file in paths and job.id != held.get(job.file) and job.patient:
                self.earlier[job.file].add(job.patient)
        for path in (paths - held.keys()) & self._first_said.keys():
            self.earlier[path].add(self._first_said.pop(path))  # a person may since have corrected this ID

    def note_said(self, matches: Matches) -> None:
        for path, details in matches.details.items():
            if details.patient:
                self._first_said.setdefault(path, details.patient)
