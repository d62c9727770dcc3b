"""The multipart requests: photographs with what is said of them, and manifests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import PurePath
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Row, select

from retinaq.services.http.guard import caller
from retinaq.services.intake import batch_warnings
from retinaq.services.intake.batches import lock_batch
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
from retinaq.services.intake.manifest.enclosed import MOST_SHEETS
from retinaq.services.intake.multipart import Part
from retinaq.services.intake.problems import Problem
from retinaq.services.intake.reception import Arrival, Reception
from retinaq.services.intake.schemas import (
    Announcement,
    Description,
    FilePath,
    PatientRow,
    Pattern,
    Plan,
    PlannedFile,
    Receipts,
)
from retinaq.services.intake.sources import Finder, Source, clean_path, is_litter, is_zip
from retinaq.services.intake.statements import Statements
from retinaq.shared.database.batches import jobs
from retinaq.shared.refusal import Refusal
from retinaq.shared.register.details import Details
from retinaq.shared.register.file_names import NamePattern
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.tables.reading import MAX_SHEET_BYTES

_DESCRIPTIONS = TypeAdapter(list[Description])
_PATHS = TypeAdapter(list[FilePath])
_PATTERN: TypeAdapter[str] = TypeAdapter(Pattern)
_ORDER = TypeAdapter(DateOrder)
_TRUTH = TypeAdapter(bool)
_FIELDS = ("manifest", "date_order", "descriptions", "bulk", "files", "folders", "pattern", "sheet")
_ROWS_A_COMMIT = 32


@dataclass
class _Form:
    """The parts that are not photographs."""

    parts: dict[str, bytes] = field(default_factory=dict)
    sheets: list[Source] = field(default_factory=list)  # which lie among the files of a plan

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
        data = part.content.read()
        if part.name != "sheet":
            self.parts[part.name] = data
        elif len(self.sheets) <= MOST_SHEETS:
            self.sheets.append(Source(clean_path(part.filename or ""), part.size, lambda: data))

    def get[T](self, name: str, kind: TypeAdapter[T], *, json: bool = False) -> T | None:
        if not (value := self.parts.get(name)):
            return None
        try:
            return kind.validate_json(value) if json else kind.validate_strings(value.decode(errors="replace"))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, (name, *first["loc"])))
            raise Refusal(f"{where}: {first['msg'].removeprefix('Value error, ')}") from None

    def manifest(self, enclosed: Source | None = None) -> Manifest | None:
        """The one that was given, or else the one that lay among the files."""
        if "manifest" in self.parts:
            return read_manifest(self.parts["manifest"], self.get("date_order", _ORDER))
        return read_enclosed(enclosed, self.get("date_order", _ORDER)) if enclosed else None

    def matches(self, manifest: Manifest, files: Iterable[str]) -> Matches:
        return match(manifest, files, self.get("folders", _PATHS, json=True) or ())


def receive(backend: Backend, batch: Row[Any], parts: Iterable[Part]) -> Receipts:
    """Give every `file` part a job, and every entry of one that is a ZIP archive. Returns once they are durable."""
    form, manifest, skipped = _Form(), None, 0
    matched: list[Matches] = []
    descriptions = iter(list[Description]())
    with Reception(backend, batch, sender_id=caller().id) as reception:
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
            skipped += _take(reception, part, description, form, matched)
        if not reception.arrivals:
            raise Refusal("Send one or more parts named `file`.")
        if manifest := manifest or form.manifest():
            matched = [_describe(reception.arrivals, form, manifest)]
        alone = len(reception.arrivals) == 1 and not form.get("bulk", _TRUTH)
        reception.commit(alone=alone, again=manifest is not None)
        receipts = [arrival.receipt for arrival in reception.arrivals if arrival.receipt]
    return Receipts(jobs=receipts, skipped=skipped, problems=_keep_the_rest(backend, batch, matched))


def apply_manifest(backend: Backend, batch: Row[Any], parts: Iterable[Part]) -> list[Problem]:
    """Identify the files that a batch already holds. Of a path that was overwritten, a row means the last content."""
    form = _Form.of(parts)
    manifest = form.manifest()
    if manifest is None:
        raise Refusal("Send the spreadsheet as a part named `manifest`.")
    with backend.database.read() as connection:
        own = select(*jobs.c["path", "sha256"]).where(jobs.c.batch_id == batch.id).order_by(jobs.c.id)
        held = {job.path: job.sha256 for job in connection.execute(own)}
    if not held and any(row.file for row in manifest.rows):
        raise Refusal("The batch holds no files yet. Send the manifest with them, or after them.")
    reception = Reception(backend, batch)
    for path, sha256 in held.items():
        reception.note(Announcement(file=path, sha256=sha256))
    matches = _describe(reception.arrivals, form, manifest)
    reception.commit()
    return _keep_the_rest(backend, batch, [matches])


def take_rows(backend: Backend, batch: Row[Any], rows: Sequence[PatientRow]) -> None:
    """A few patients to a transaction, and all the rows of one ID together."""
    by_id = defaultdict(list)
    for row in rows:
        by_id[row.details.patient].append(row)
    for groups in batched(by_id.values(), _ROWS_A_COMMIT):
        with backend.database.write() as connection:
            batch, register = lock_batch(connection, batch.id)
            statements = Statements(register, batch)
            statements.of_patients([row for group in groups for row in group])
            statements.close()


def plan(parts: Iterable[Part]) -> Plan:
    """How a list of files would be identified. Nothing is stored."""
    form = _Form.of(parts)
    paths = form.get("files", _PATHS, json=True) or []
    enclosed = Enclosed() if "manifest" in form.parts else find_enclosed(form.sheets)
    pattern, manifest = NamePattern(form.get("pattern", _PATTERN)), form.manifest(enclosed.sheet)
    sheet = enclosed.sheet.path if enclosed.sheet else None
    kept = dict.fromkeys(path for path in paths if not is_litter(path) and path != sheet)
    matches = form.matches(manifest, kept) if manifest else Matches(problems=enclosed.problems)
    names = {row.details.patient: row.details.name for row in matches.rows}

    def planned(path: str) -> PlannedFile:
        stated = matches.details.get(path)
        details = (stated or Details()).over(pattern.read(path))
        name = details.name or (names.get(details.patient) if details.patient else None)
        return PlannedFile(file=path, details=stated, patient=details.patient, eye=details.eye, name=name)

    files = [planned(path) if path in kept else None for path in paths]
    return Plan(files=files, problems=matches.problems, rows=matches.rows, manifest=sheet)


def _take(reception: Reception, part: Part, description: Description, form: _Form, matched: list[Matches]) -> int:
    """Returns how much litter an archive held. With a manifest, jobs are held back until every name is known."""
    given = "manifest" in form.parts
    start = part.content.read(4)
    part.content.seek(0)
    if not is_zip(start):
        if not given:
            reception.commit_some()
        reception.take(description.file, part.content, part.size, description.details)
        return 0
    with Finder() as finder:
        sources = finder.in_archive(lambda: part.content, description.file, part.size)
        enclosed = Enclosed() if given or len(sources) == 1 else find_enclosed(sources)
        sources = [source for source in sources if source is not enclosed.sheet]
        matches = Matches(problems=enclosed.problems)
        if not given and (manifest := form.manifest(enclosed.sheet)):
            matches = match(manifest, (source.path for source in sources), [PurePath(description.file).stem])
        if enclosed != Enclosed():
            matched.append(matches)
        for source in sources:
            if not given:
                reception.commit_some()
            reception.take_source(source, matches.details.get(source.path))
        return finder.skipped


def _describe(arrivals: Sequence[Arrival], form: _Form, manifest: Manifest) -> Matches:
    matches = form.matches(manifest, (arrival.path for arrival in arrivals))
    for arrival in arrivals:
        arrival.stated = matches.details.get(arrival.path, arrival.stated)
    return matches


def _keep_the_rest(backend: Backend, batch: Row[Any], matched: Sequence[Matches]) -> list[Problem]:
    """Store the manifests' rows that went with no file, and their problems, which are returned."""
    problems = [problem for matches in matched for problem in matches.problems]
    if matched:
        take_rows(backend, batch, [row for matches in matched for row in matches.rows])
        with backend.database.write() as connection:
            batch_warnings.replace_those_of_the_manifest(connection, batch.id, problems)
    return problems
