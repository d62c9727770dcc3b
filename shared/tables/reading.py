"""From the bytes of a CSV or TSV file, or of a workbook, to the cells under its header."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

from retinaq.shared.refusal import Refusal
from retinaq.shared.tables import workbooks

MAX_SHEET_BYTES = 20 * 2**20
MAX_ROWS = 100_000
_MAX_TITLE_ROWS = 50
_END = "\uffff"
# What spreadsheets write. With every encoding to choose from, a few accented names are often taken for Baltic ones.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "latin-1", "iso8859-15", "iso8859-9", "cp1254", "cp1251", "cp1256"),
    *("gb18030", "big5hkscs", "cp932", "cp949"),
)


@dataclass(frozen=True)
class Line:
    place: str  # as its author would look it up: "line 7", or "Day 2, row 7"
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    columns: dict[str, int]
    lines: list[Line]


@dataclass(frozen=True)
class Table:
    sheets: list[Sheet]  # those that have a header
    other_sheets: list[str] = field(default_factory=list)  # the names of those that hold something else
    guessed_encoding: str | None = None  # of text that is neither Unicode nor Western European


type FindColumns = Callable[[Sequence[str]], dict[str, int] | None]


def is_table(path: str) -> bool:
    return path.casefold().endswith((".csv", ".tsv", ".xlsx", ".xls", ".ods"))


def read_table(data: bytes, headers: Sequence[FindColumns], what: str) -> Table:
    """A sheet's header is the first row in which the first of `headers` finds columns or, failing that, the next.

    `what` names the file in a `Refusal`.
    """
    if len(data) > MAX_SHEET_BYTES:
        raise Refusal(f"The {what} is larger than the limit of {MAX_SHEET_BYTES >> 20} MB.")
    if workbooks.is_workbook(data):
        return _workbook(data, headers, what)
    import chardet  # slow to import

    found = chardet.detect(data, max_bytes=MAX_SHEET_BYTES, include_encodings=_ENCODINGS, no_match_encoding="cp1252")
    encoding = found["encoding"] or "utf-8"
    text = data.decode(encoding, errors="replace")
    tries = (_sheet(_text_lines(text, mark, what), header, what) for header, mark in product(headers, ",;\t|"))
    is_certain = encoding.casefold().startswith("utf") or text == data.decode("cp1252", errors="replace")
    return Table(list(islice(filter(None, tries), 1)), guessed_encoding=None if is_certain else encoding)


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


def _workbook(data: bytes, headers: Sequence[FindColumns], what: str) -> Table:
    table = Table([])
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl leaves out
            for title, rows in workbooks.pages(data, 2 * MAX_ROWS).items():
                tries = (_sheet(_page_lines(title, rows), header, what) for header in headers)
                if sheet := next(filter(None, tries), None):
                    table.sheets.append(sheet)
                elif next(_page_lines(title, rows), None):
                    table.other_sheets.append(title)
    except Refusal:
        raise
    except workbooks.TooLarge:
        raise Refusal(
            f"The {what} unpacks to more than the limit of {workbooks.MAX_UNPACKED_BYTES >> 20} MB."
        ) from None
    except Exception as error:
        advice = "Save it again as .xlsx or CSV"
        raise Refusal(
            f"The {what} is a workbook that is damaged, has a password, or has cells far from the rest. {advice}."
        ) from error
    for sheet in table.sheets:
        for line in sheet.lines:
            del line.cells[len(sheet.headings) :]  # a note in the margin; in CSV such a cell means a shifted row
    return table


def _page_lines(title: str, rows: workbooks.Rows) -> Iterator[Line]:
    for number, row in rows():
        yield Line(f"{title}, row {number}", [_trimmed(cell) for cell in row])


def _trimmed(cell: str) -> str:
    """Without padding, the invisible marks that pasting brings, or the ="007" that keeps Excel off leading zeros."""
    text = re.sub("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\x1a]", "", cell).replace("\xa0", " ").strip()
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _sheet(lines: Iterable[Line], find_columns: FindColumns, what: str) -> Sheet | None:
    filled = (line for line in lines if any(line.cells))
    for header in islice(filled, _MAX_TITLE_ROWS):
        if columns := find_columns(header.cells[: workbooks.MAX_COLUMNS]):
            rows = list(islice((line for line in filled if line.cells != header.cells), MAX_ROWS + 1))
            if len(rows) > MAX_ROWS:
                raise Refusal(f"The {what} has more than the limit of {MAX_ROWS:,} rows.")
            return Sheet(header.cells, columns, rows)
    return None
