"""Which row of a manifest speaks of which file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import splitext

from retinaq.services.intake.manifest.rows import Manifest, Row
from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.schemas import PatientRow
from retinaq.services.intake.sources import clean_path
from retinaq.shared.register import entries
from retinaq.shared.register.details import PARTICULARS, Details, composed, differences, worst_history


@dataclass(frozen=True)
class Matches:
    """`details` are by path. `rows` are those that belong to none of the files, and go to their patients by ID."""

    details: dict[str, Details] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    rows: list[PatientRow] = field(default_factory=list)


def match(
    manifest: Manifest,
    files: Iterable[str],
    folders: Iterable[str] = (),
    earlier: Mapping[str, Collection[str]] | None = None,
) -> Matches:
    """Pair rows with `files`. A row's path may go on above a file's own if it passes through one of `folders`.

    A path that has been overwritten was the `earlier` patients'. Their rows do not speak of what it holds now.
    """
    paths = list(dict.fromkeys(files))
    problems = list(manifest.problems)
    rows_by_file = _pair(manifest.rows, _Index(paths, folders), earlier or {}, problems)
    shared = _shared_by_patient(manifest.rows, problems)
    by_id = any(row.details.patient and not row.file for row in manifest.rows)
    details, used = {}, set[int]()
    for path in paths:
        if rows := rows_by_file.get(path):
            details[path] = _with_shared(_agreed(path, rows, problems), shared)
            used |= set() if "patient" in details[path].unknown else set(map(id, rows))
        elif not by_id:  # else the file's own name or header may give its row
            problems.append(
                Problem(kind=Kind.FILE_WITHOUT_ROW, message=f"{path} has no row in the manifest.", file=path)
            )
    left_over = [_patient_row(row, shared) for row in manifest.rows if id(row) not in used]
    return Matches(
        details, problems, [row for row in left_over if row.details.patient or entries.concerns(row.details)]
    )


def _with_shared(own: Details, shared: dict[str, Details]) -> Details:
    common = shared.get(own.patient or "")
    return own.over(common).model_copy(update=worst_history([own, common])) if common else own


def _patient_row(row: Row, shared: dict[str, Details]) -> PatientRow:
    return PatientRow(alone=bool(row.file), details=_with_shared(row.details, shared).without("eye"))


class _Index:
    """The files under every name that a row might give them."""

    def __init__(self, paths: Sequence[str], folders: Iterable[str]) -> None:
        self._folders = {composed(folder).casefold() for folder in folders}
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._exact[composed(path)].append(path)
            folded = composed(path).casefold()
            for name in {folded, splitext(folded)[0]}:
                self._whole[name].append(path)
                parts = name.split("/")
                for start in range(1, len(parts)):
                    self._endings["/".join(parts[start:])].append(path)

    def find(self, name: str) -> tuple[int, list[str]]:
        """The files that fit the name most closely, and how loosely they do: 0 is exact."""
        name = composed(clean_path(name))
        folded = name.casefold()
        parts = folded.split("/")
        below = ("/".join(parts[i + 1 :]) for i, part in enumerate(parts) if part in self._folders)
        fits = [self._exact.get(name), self._whole.get(folded), self._endings.get(folded)]
        fits.append(next(filter(None, map(self._whole.get, below)), None))
        return next(((looseness, files) for looseness, files in enumerate(fits) if files), (0, []))


def _pair(
    rows: Sequence[Row], index: _Index, earlier: Mapping[str, Collection[str]], problems: list[Problem]
) -> dict[str, list[Row]]:
    fits = [(row, *index.find(row.file)) if row.file else (row, 0, []) for row in rows]
    closest: dict[str, int] = {}
    for _, looseness, files in fits:
        if len(files) == 1:
            closest[files[0]] = min(looseness, closest.get(files[0], looseness))
    paired = defaultdict(list)
    for row, looseness, files in fits:
        if row.details.patient and (not row.file or (files and row.details.patient in earlier.get(files[0], ()))):
            continue
        if len(files) == 1 and closest[files[0]] == looseness:
            paired[files[0]].append(row)
            if not row.details.patient:
                message = f"Manifest {row.place} gives no patient for {row.file}. A merged cell fills only its top row."
                problems.append(Problem(kind=Kind.UNREAD_VALUE, message=message, file=files[0]))
        else:
            message = _why_unpaired(row, files)
            problems.append(Problem(kind=Kind.ROW_WITHOUT_FILE, message=message, patient=row.details.patient))
    return paired


def _why_unpaired(row: Row, files: Sequence[str]) -> str:
    if len(files) > 1:
        why = f"{row.file} fits {len(files)} files, such as {files[0]} and {files[1]}. Give its exact path."
    else:
        why = f"there is no file {row.file}." if row.file else "it names neither a file nor a patient."
    whose = f" (patient {row.details.patient})" if row.details.patient else ""
    alarm = " This patient has sudden loss of vision: refer them now." if row.details.sudden_loss else ""
    return f"Manifest {row.place}{whose}: {why}{alarm}"


def _agreed(path: str, rows: Sequence[Row], problems: list[Problem]) -> Details:
    """What the rows of one file say. Where they disagree on who or which eye, that is unknown."""
    said = {name: value for row in reversed(rows) for name, value in row.details.said().items()}
    said |= entries.summed_up(row.details for row in rows).said()
    unknown = []
    for name in ("patient", "eye"):
        places = {getattr(row.details, name): row.place for row in rows if getattr(row.details, name)}
        if len(places) > 1:
            unknown.append(name)
            claims = ", ".join(f"{place} says {value}" for value, place in places.items())
            message = f"The manifest contradicts itself on the {name} of {path}: {claims}. Neither is used."
            problems.append(Problem(kind=Kind.CONTRADICTION, message=message, file=path))
    doubtful = (*unknown, *PARTICULARS, *entries.KEPT) if "patient" in unknown else unknown
    return Details.model_validate({name: said[name] for name in said.keys() - doubtful} | {"unknown": unknown})


def _shared_by_patient(rows: Sequence[Row], problems: list[Problem]) -> dict[str, Details]:
    """People fill in a patient's particulars and history once, on any one of that patient's rows."""
    by_patient = defaultdict(list)
    for row in rows:
        if row.details.patient:
            by_patient[row.details.patient].append(row)
    shared = {}
    for patient, own in by_patient.items():
        particulars = Details(patient=patient)
        for row in own:
            if differing := differences(particulars, row.details):
                message = (
                    f"The manifest contradicts itself: {row.place} gives patient {patient} another "
                    f"{' and '.join(differing)} than an earlier row. They are kept apart until a person decides."
                )
                problems.append(Problem(kind=Kind.CONTRADICTION, message=message, patient=patient))
                break
            particulars = Details(**row.details.said(*PARTICULARS) | particulars.said())
        else:
            days = {row.details.captured_on for row in own} - {None}
            # Of two visits, one's history and date say nothing of the other.
            visit = worst_history(row.details for row in own) | {"captured_on": next(iter(days), None)}
            shared[patient] = particulars.model_copy(update=visit if len(days) <= 1 else None)
    return shared
