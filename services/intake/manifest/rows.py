"""A manifest's rows as details of photographs and patients."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

from retinaq.services.intake.date_order import DateOrder
from retinaq.services.intake.manifest import values
from retinaq.services.intake.manifest.columns import FILE_COLUMNS, columns_of_patients, columns_with_files
from retinaq.services.intake.problems import Kind, Problem
from retinaq.shared.domain import Laterality
from retinaq.shared.refusal import Refusal
from retinaq.shared.register.details import LONGEST_NOTE, Details, parse_eye
from retinaq.shared.register.file_names import NamePattern
from retinaq.shared.register.programme_ids import one_spelling
from retinaq.shared.tables.reading import Line, Sheet, Table, read_table
from retinaq.shared.tables.workbooks import MAX_COLUMNS

# Screening can go on without these. Any other value decides who the patient is, or how urgent.
_DISPENSABLE = ("eye", "sex", "age", "phone", "name", "programme_id")
_TREATMENTS = ("laser", "injections", "treated_before")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?( .*|:)?|sum|average", re.IGNORECASE)
_USUAL_NAMES = NamePattern()

type _Reader = Callable[[str], Any]


@dataclass(frozen=True)
class Row:
    """With no `file`, it speaks of all its patient's photographs. A line with a file for each eye gives two rows."""

    place: str
    file: str
    details: Details


@dataclass(frozen=True)
class Manifest:
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def manifest_table(data: bytes) -> Table:
    return read_table(data, [columns_with_files, columns_of_patients], "manifest")


def read_manifest(data: bytes, date_order: DateOrder | None = None) -> Manifest:
    """Raises `Refusal`, naming each line and value, rather than guess at anything that matters."""
    table = manifest_table(data)
    if not table.sheets:
        raise Refusal(
            "The manifest has no header row with the column `patient` (or `Patient ID`) beside others, "
            "such as `file`, `name` or `sudden loss`."
        )
    manifest, faults = Manifest(problems=list(_remarks(table))), list[str]()
    for sheet in table.sheets:
        readers, others = _readers(sheet, date_order), _other_columns(sheet)
        for line in sheet.lines:
            if _is_footer(sheet, line):
                message = f"Manifest {line.place} is not read: it looks like a total or a remark, and not a patient."
                manifest.problems.append(Problem(kind=Kind.UNREAD_VALUE, message=message))
                continue
            manifest.rows.extend(_rows(sheet, line, readers, _notes(line, others), manifest.problems, faults))
    if faults:
        raise Refusal.listing(faults)
    return manifest


def _remarks(table: Table) -> Iterator[Problem]:
    if table.guessed_encoding:
        message = (
            f"The manifest is not Unicode, and was read as {table.guessed_encoding}. "
            'If its names look wrong, save it as "CSV UTF-8" and send it again.'
        )
        yield Problem(kind=Kind.UNREAD_VALUE, message=message)
    for name in table.other_sheets:
        message = f'The manifest\'s sheet "{name}" is not read: it has no column `patient`.'
        yield Problem(kind=Kind.UNREAD_COLUMN, message=message)
    for sheet in table.sheets:
        if others := ", ".join(f'"{heading}"' for _, heading in _other_columns(sheet)):
            message = f"These columns of the manifest are kept as text, and do not change anyone's tier: {others}."
            yield Problem(kind=Kind.UNREAD_COLUMN, message=message)


def _is_footer(sheet: Sheet, line: Line) -> bool:
    """A row with no file makes a patient, and "Total" or "Checked by the nurse" must not."""
    if any(_cell(line, position) for column, position in sheet.columns.items() if column in FILE_COLUMNS):
        return False
    patient, first = _cell(line, sheet.columns["patient"]), next(filter(None, line.cells))
    is_remark = patient == first and sum(map(bool, line.cells)) == 1 and not re.search(r"\d|^\w+$", patient)
    return is_remark or bool(first == (patient or first) and _TOTAL.fullmatch(first))


def _other_columns(sheet: Sheet) -> list[tuple[int, str]]:
    known = sheet.columns.values()
    headings = enumerate(map(values.note, sheet.headings[:MAX_COLUMNS]))
    return [(position, heading) for position, heading in headings if heading and position not in known]


def _cell(line: Line, position: int) -> str:
    return line.cells[position] if position < len(line.cells) else ""


def _readers(sheet: Sheet, date_order: DateOrder | None) -> dict[str, _Reader]:
    readers: dict[str, _Reader] = {"name": values.words, "eye": parse_eye, "sex": values.sex}
    readers |= {"patient": values.digits, "phone": values.digits, "age": values.age}
    readers["programme_id"] = lambda text: one_spelling(values.digits(text))
    for column, position in sheet.columns.items():
        heading = sheet.headings[position]
        if column in ("birth_date", "captured_on"):
            order = date_order or values.order_shown(heading, (_cell(line, position) for line in sheet.lines))
            readers[column] = partial(values.day, order=order)
        elif column.startswith("acuity"):
            readers[column] = partial(values.acuity, heading=heading)
        else:
            readers.setdefault(column, str if column.startswith("file") else values.answer)
    return readers


def _rows(
    sheet: Sheet,
    line: Line,
    readers: dict[str, _Reader],
    notes: dict[str, str],
    problems: list[Problem],
    faults: list[str],
) -> list[Row]:
    if any(line.cells[len(sheet.headings) :]):
        advice = "Give every column a heading, and put quotes around text that holds a comma"
        faults.append(f"Manifest {line.place} has more cells than the header. {advice}.")
        return []
    unread: list[str] = []
    read = _values(sheet, line, readers, unread, faults)
    if "age" in read:
        read.setdefault("birth_year", read.get("captured_on", date.today()).year - read.pop("age"))
    treatments = [read.pop(column, None) for column in _TREATMENTS if column in sheet.columns]
    if any(treatments) or set(treatments) == {False}:  # "no laser" says nothing of an empty cell for injections
        read["treated_before"] = any(treatments)
    if (acuity := read.pop("acuity", None)) is not None:
        if eye := read.get("eye") or _USUAL_NAMES.read(read.get("file", "")).eye:
            read[f"acuity_{eye}"] = min(acuity, read.get(f"acuity_{eye}", acuity))
        else:
            heading, text = sheet.headings[sheet.columns["acuity"]], _cell(line, sheet.columns["acuity"])
            notes[values.note(heading)] = values.note(text)
            unread.append(
                f'Manifest {line.place}, {heading} "{text}": it does not say which eye, so it is only kept as text. '
                "Add a column `eye`, or head two columns `VA left` and `VA right`."
            )
    problems += [Problem(kind=Kind.UNREAD_VALUE, message=message, patient=read.get("patient")) for message in unread]
    file, of_each_eye = read.pop("file", ""), {eye: read.pop(f"file_{eye}", "") for eye in Laterality}
    details = Details(**read, notes=notes)
    rows = [Row(line.place, name, details.model_copy(update={"eye": eye})) for eye, name in of_each_eye.items() if name]
    return rows if rows and not file else [Row(line.place, file, details), *rows]


def _values(
    sheet: Sheet, line: Line, readers: dict[str, _Reader], unread: list[str], faults: list[str]
) -> dict[str, Any]:
    read: dict[str, Any] = {}
    for column, position in sheet.columns.items():
        text = _cell(line, position)
        if column == "birth_date" and re.fullmatch(r"(19|20)\d\d", text):
            read["birth_year"] = int(text)
        elif not values.is_blank(text, column):
            try:
                read[column] = readers[column](text)
            except ValueError as error:
                fault = f'Manifest {line.place}, {sheet.headings[position]} "{text[:60]}": {error}.'
                if column in _DISPENSABLE:
                    unread.append(f"{fault} It is left empty.")
                else:
                    faults.append(fault)
    return read


def _notes(line: Line, other_columns: list[tuple[int, str]]) -> dict[str, str]:
    notes: dict[str, str] = {}
    for position, heading in other_columns:
        if text := _cell(line, position):
            notes[heading] = values.note("; ".join(filter(None, (notes.get(heading), text))), LONGEST_NOTE)
    return {heading: text for heading, text in notes.items() if text}
