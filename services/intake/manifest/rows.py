"""A manifest's rows as details of photographs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

from retinaq.services.intake.date_order import DateOrder
from retinaq.services.intake.manifest import values
from retinaq.services.intake.manifest.columns import find_columns
from retinaq.services.intake.problems import Kind, Problem
from retinaq.shared.refusal import Refusal
from retinaq.shared.register.details import Details, parse_eye
from retinaq.shared.tables.reading import Line, Sheet, read_sheets

# Screening can go on without these. Any other value decides who the patient is, or how urgent.
_DISPENSABLE = ("eye", "sex", "age", "phone", "name")

_Reader = Callable[[str], Any]


@dataclass(frozen=True)
class Row:
    place: str
    file: str
    details: Details


@dataclass(frozen=True)
class Manifest:
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def read_manifest(data: bytes, date_order: DateOrder | None = None) -> Manifest:
    """Raises `Refusal`, naming each line and value, rather than guess at anything that matters."""
    sheets, others = read_sheets(data, find_columns, "manifest")
    if not sheets:
        raise Refusal(
            "The manifest has no header row with the columns `file` and `patient`. "
            "It needs one row for each photograph, under those headings."
        )
    manifest, faults = Manifest(), list[str]()
    for name in others:
        message = f'The manifest\'s sheet "{name}" is not read: it has no columns `file` and `patient`.'
        manifest.problems.append(Problem(kind=Kind.UNREAD_COLUMN, message=message))
    for sheet in sheets:
        known = sheet.columns.values()
        if unread := [f'"{heading}"' for i, heading in enumerate(sheet.headings) if heading and i not in known]:
            message = f"These columns of the manifest are not read: {', '.join(unread)}."
            manifest.problems.append(Problem(kind=Kind.UNREAD_COLUMN, message=message))
        readers = _readers(sheet, date_order)
        manifest.rows.extend(_row(sheet, line, readers, manifest.problems, faults) for line in sheet.lines)
    if faults:
        raise Refusal.listing(faults)
    return manifest


def _cell(line: Line, position: int) -> str:
    return line.cells[position] if position < len(line.cells) else ""


def _readers(sheet: Sheet, date_order: DateOrder | None) -> dict[str, _Reader]:
    readers: dict[str, _Reader] = {"file": str, "name": values.words, "eye": parse_eye, "sex": values.sex}
    readers |= {"patient": values.digits, "phone": values.digits, "age": values.age}
    for column, position in sheet.columns.items():
        heading = sheet.headings[position]
        if column in ("birth_date", "captured_on"):
            order = date_order or values.order_shown(heading, (_cell(line, position) for line in sheet.lines))
            readers[column] = partial(values.day, order=order)
        elif column.startswith("acuity"):
            readers[column] = partial(values.acuity, heading=heading)
        else:
            readers.setdefault(column, values.answer)
    return readers


def _row(sheet: Sheet, line: Line, readers: dict[str, _Reader], problems: list[Problem], faults: list[str]) -> Row:
    if any(line.cells[len(sheet.headings) :]):
        advice = "Give every column a heading, and put quotes around text that holds a comma"
        faults.append(f"Manifest {line.place} has more cells than the header. {advice}.")
        return Row(line.place, "", Details())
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
                    problems.append(Problem(kind=Kind.UNREAD_VALUE, message=f"{fault} It is left empty."))
                else:
                    faults.append(fault)
    if "age" in read:
        read.setdefault("birth_year", read.get("captured_on", date.today()).year - read.pop("age"))
    if read.pop("laser", False) | read.pop("injections", False):
        read["treated_before"] = True
    return Row(line.place, read.pop("file", ""), Details(**read))
