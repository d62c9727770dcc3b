"""The multipart requests: photographs with what is said of them, and manifests."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Row, select

from retinaq.services.intake.manifest import DateOrder, Manifest, Matches, match, read_manifest
from retinaq.services.intake.multipart import Part
from retinaq.services.intake.problems import Problem
from retinaq.services.intake.reception import Reception
from retinaq.services.intake.schemas import (
    Announcement,
    Description,
    FilePath,
    Pattern,
    Plan,
    PlannedFile,
    Receipts,
)
from retinaq.services.intake.sources import Finder, clean_path, is_litter, is_zip
from retinaq.shared.database.batches import jobs
from retinaq.shared.refusal import Refusal
from retinaq.shared.register.details import Details
from retinaq.shared.register.file_names import NamePattern
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.tables.reading import MAX_SHEET_BYTES

_T = TypeVar("_T")
_DESCRIPTIONS = TypeAdapter(list[Description])
_PATHS = TypeAdapter(list[FilePath])
_PATTERN: TypeAdapter[str] = TypeAdapter(Pattern)
_ORDER = TypeAdapter(DateOrder)
_TRUTH = TypeAdapter(bool)
_FIELDS = ("manifest", "date_order", "descriptions", "bulk", "files", "folders", "pattern")


@dataclass
class _Form:
    """The parts that are not photographs."""

    parts: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Iterable[Part]) -> "_Form":
        form = cls()
        for part in parts:
            form.add(part)
        return form

    def add(self, part: Part) -> None:
        if part.name not in _FIELDS:
            raise Refusal(f"Photographs go in parts named `file`. The other parts are {', '.join(_FIELDS)}.")
        if part.size > MAX_SHEET_BYTES:
            raise Refusal(f"`{part.name}` is larger than the limit of {MAX_SHEET_BYTES >> 20} MB.")
        self.parts[part.name] = part.content.read()

    def get(self, name: str, kind: TypeAdapter[_T], *, json: bool = False) -> _T | None:
        if not (value := self.parts.get(name)):
            return None
        try:
            return kind.validate_json(value) if json else kind.validate_strings(value.decode(errors="replace"))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, (name, *first["loc"])))
            raise Refusal(f"{where}: {first['msg'].removeprefix('Value error, ')}") from None

    def manifest(self) -> Manifest | None:
        if "manifest" not in self.parts:
            return None
        return read_manifest(self.parts["manifest"], self.get("date_order", _ORDER))

    def matches(self, manifest: Manifest, files: Iterable[str]) -> Matches:
        return match(manifest, files, self.get("folders", _PATHS, json=True) or ())


def receive(backend: Backend, batch: Row[Any], parts: Iterable[Part]) -> Receipts:
    """Give every `file` part a job, and every entry of one that is a ZIP archive. Returns once they are durable."""
    form, manifest, skipped = _Form(), None, 0
    descriptions = iter(list[Description]())
    with Reception(backend, batch) as reception:
        for part in parts:
            if part.name != "file":
                if part.name == "descriptions" and reception.arrivals:
                    raise Refusal("`descriptions` must come before the files that it describes.")
                form.add(part)
                continue
            if part.filename is None:
                raise Refusal("Each `file` part needs a file name.")
            if not reception.arrivals:
                manifest = form.manifest()
                descriptions = iter(form.get("descriptions", _DESCRIPTIONS, json=True) or ())
            description = next(descriptions, None) or Description(file=clean_path(part.filename))
            skipped += _take(reception, part, description, hold=manifest is not None)
        if not reception.arrivals:
            raise Refusal("Send one or more parts named `file`.")
        problems = []
        if manifest := manifest or form.manifest():
            problems = _describe(reception, form.matches(manifest, (arrival.path for arrival in reception.arrivals)))
        alone = len(reception.arrivals) == 1 and not form.get("bulk", _TRUTH)
        reception.commit(alone=alone, again=manifest is not None)
        receipts = [arrival.receipt for arrival in reception.arrivals if arrival.receipt]
    return Receipts(jobs=receipts, skipped=skipped, problems=problems)


def apply_manifest(backend: Backend, batch: Row[Any], parts: Iterable[Part]) -> list[Problem]:
    """Identify the files that a batch already holds."""
    form = _Form.of(parts)
    manifest = form.manifest()
    if manifest is None:
        raise Refusal("Send the spreadsheet as a part named `manifest`.")
    with backend.database.read() as connection:
        held = connection.execute(select(*jobs.c["path", "sha256"]).where(jobs.c.batch_id == batch.id)).all()
    if not held:
        raise Refusal("The batch holds no files yet. Send the manifest with them, or after them.")
    reception = Reception(backend, batch)
    for job in held:
        reception.note(Announcement(file=job.path, sha256=job.sha256))
    problems = _describe(reception, form.matches(manifest, (job.path for job in held)))
    reception.commit()
    return problems


def plan(parts: Iterable[Part]) -> Plan:
    """How a list of files would be identified. Nothing is stored."""
    form = _Form.of(parts)
    paths = form.get("files", _PATHS, json=True) or []
    pattern, manifest = NamePattern(form.get("pattern", _PATTERN)), form.manifest()
    kept = [path for path in paths if not is_litter(path)]
    matches = form.matches(manifest, kept) if manifest else Matches({}, [])

    def planned(path: str) -> PlannedFile:
        stated = matches.details.get(path)
        details = (stated or Details()).over(pattern.read(path))
        return PlannedFile(file=path, details=stated, patient=details.patient, eye=details.eye)

    return Plan(files=[None if is_litter(path) else planned(path) for path in paths], problems=matches.problems)


def _take(reception: Reception, part: Part, description: Description, hold: bool) -> int:
    """Returns how much litter an archive held. With a manifest, jobs are on `hold` until every name is known."""
    start = part.content.read(4)
    part.content.seek(0)
    if not is_zip(start):
        if not hold:
            reception.commit_some()
        reception.take(description.file, part.content, part.size, description.details)
        return 0
    with Finder() as finder:
        for source in finder.in_archive(lambda: part.content, description.file, part.size):
            if not hold:
                reception.commit_some()
            reception.take_source(source)
        return finder.skipped


def _describe(reception: Reception, matches: Matches) -> list[Problem]:
    for arrival in reception.arrivals:
        arrival.stated = matches.details.get(arrival.path, arrival.stated)
    return matches.problems
