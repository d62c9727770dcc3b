"""From the bytes of a CSV, TSV or XLSX file to the cells under its header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

from retinaq.shared.refusal import Refusal

MAX_SHEET_BYTES = 20 * 2**20
MAX_ROWS = 100_000
_MAX_UNPACKED_BYTES = 200 * 2**20
_MAX_COLUMNS = 256
_MAX_TITLE_ROWS = 50
_SHEET_ROWS = 2**20  # all that a spreadsheet has
_END = "\uffff"


@dataclass(frozen=True)
class Line:
    place: str  # as its author would look it up: "line 7", or "Day 2, row 7"
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    columns: dict[str, int]
    lines: list[Line]


FindColumns = Callable[[Sequence[str]], dict[str, int] | None]


def read_sheets(data: bytes, find_columns: FindColumns, what: str) -> tuple[list[Sheet], list[str]]:
    """Every sheet that has a header, and the names of a workbook's other sheets that hold something.

    The header is the first row in which `find_columns` finds any. `what` names the file in a `Refusal`.
    """
    if len(data) > MAX_SHEET_BYTES:
        raise Refusal(f"The {what} is larger than the limit of {MAX_SHEET_BYTES >> 20} MB.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refusal(f"The {what} is an old .xls workbook or has a password. Save it as .xlsx or CSV, without one.")
    if data.startswith(b"PK\x03\x04"):
        return _workbook(data, find_columns, what)
    from bs4 import UnicodeDammit  # slow to import

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    tries = (_sheet(_text_lines(text, delimiter, what), find_columns, what) for delimiter in ",;\t|")
    return list(islice(filter(None, tries), 1)), []


def _text_lines(text: str, delimiter: str, what: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(f"{text}\n{_END}", newline=""), delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error
            yield Line(f"line {number}", [_trimmed(cell) for cell in cells])
            number = reader.line_num + 1
    except csv.Error:
        raise Refusal(f"Line {number} of the {what} opens a quotation mark that is never closed.") from None


def _workbook(data: bytes, find_columns: FindColumns, what: str) -> tuple[list[Sheet], list[str]]:
    import openpyxl  # slow to import, and most tables are CSV

    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > _MAX_UNPACKED_BYTES:
            raise Refusal(f"The {what} unpacks to more than the limit of {_MAX_UNPACKED_BYTES >> 20} MB.")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl leaves out
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            pages = [page for page in book.worksheets if page.sheet_state == "visible"]
            found = [(page, _sheet(_page_lines(page), find_columns, what)) for page in pages]
            others = [page.title for page, sheet in found if not sheet and next(_page_lines(page), None)]
    except Refusal:
        raise
    except Exception as error:  # a damaged workbook can raise nearly anything
        raise Refusal(f"The {what} is not an .xlsx workbook that can be read. Save it as .xlsx or CSV.") from error
    sheets = [sheet for _, sheet in found if sheet]
    for sheet in sheets:
        for line in sheet.lines:
            del line.cells[len(sheet.headings) :]  # a note in the margin; in CSV such a cell means a shifted row
    return sheets, others


def _page_lines(page: Any) -> Iterator[Line]:
    page.reset_dimensions()  # many programs write them wrongly
    for number, row in enumerate(islice(page.iter_rows(), _SHEET_ROWS), 1):
        if any(cells := [_shown(cell) for cell in row[:_MAX_COLUMNS]]):
            yield Line(f"{page.title}, row {number}", cells)


def _shown(cell: Any) -> str:
    """A cell as its author sees it: the number 7 in the format 000 is the ID 007."""
    value = cell.value
    if isinstance(value, date):
        return value.isoformat()[:10]
    if type(value) in (int, float) and value == int(value):
        if abs(value) >= 10**15:  # a spreadsheet keeps only 15 digits of a number
            return f"{value:.14E}"
        padded = re.fullmatch(r'(?:"([^"]*)"|\\(.))?(0+)', cell.number_format or "")
        return f"{padded[1] or padded[2] or ''}{int(value):0{len(padded[3])}d}" if padded else str(int(value))
    return "" if value is None else _trimmed(str(value))


def _trimmed(cell: str) -> str:
    """Without padding, the invisible marks that pasting brings, or the ="007" that keeps Excel off leading zeros."""
    text = re.sub("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\x1a]", "", cell).replace("\xa0", " ").strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _sheet(lines: Iterable[Line], find_columns: FindColumns, what: str) -> Sheet | None:
    filled = (line for line in lines if any(line.cells))
    for header in islice(filled, _MAX_TITLE_ROWS):
        if columns := find_columns(header.cells[:_MAX_COLUMNS]):
            rows = list(islice((line for line in filled if line.cells != header.cells), MAX_ROWS + 1))
            if len(rows) > MAX_ROWS:
                raise Refusal(f"The {what} has more than the limit of {MAX_ROWS:,} rows.")
            return Sheet(header.cells, columns, rows)
    return None
