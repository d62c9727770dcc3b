"""The cells of a workbook's visible pages, as their author sees them."""

import io
import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from functools import partial
from itertools import islice
from typing import Any

MAX_COLUMNS = 256
MAX_UNPACKED_BYTES = 200 * 2**20
_SHEET_ROWS = 2**20  # all that a spreadsheet has
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PATIENCE_SECONDS = 120

type Rows = Callable[[], Iterable[tuple[int, list[str]]]]
"""Gives the rows that hold something, each with its number."""


class TooLarge(Exception):
    """The workbook unpacks to more than `MAX_UNPACKED_BYTES`."""


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLE))


def pages(data: bytes, most_rows: int) -> dict[str, Rows]:
    """Each page by its title. Rows past `most_rows` may be left out. A damaged workbook can raise nearly anything."""
    if data.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TooLarge
        if "xl/workbook.xml" in archive.namelist():
            return _xlsx_pages(data)
    command = [sys.executable, "-P", "-m", "retinaq.shared.tables.calamine_pages", str(most_rows)]
    answer = subprocess.run(command, input=data, capture_output=True, check=True, timeout=_PATIENCE_SECONDS)
    return {title: rows.copy for title, rows in json.loads(answer.stdout).items()}


def _xlsx_pages(data: bytes) -> dict[str, Rows]:
    import openpyxl  # unlike calamine it gives each cell's format, and the number 7 in the format 000 is the ID 007

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    return {page.title: partial(_xlsx_rows, page) for page in book.worksheets if page.sheet_state == "visible"}


def _xlsx_rows(page: Any) -> Iterator[tuple[int, list[str]]]:
    page.reset_dimensions()  # many programs write them wrongly
    for number, row in enumerate(islice(page.iter_rows(), _SHEET_ROWS), 1):
        if any(cells := [shown(cell.value, cell.number_format) for cell in row[:MAX_COLUMNS]]):
            yield number, cells


def shown(value: Any, number_format: str | None = None) -> str:
    if isinstance(value, date):
        return value.isoformat()[:10]
    if type(value) in (int, float) and value == int(value):
        if abs(value) >= 10**15:  # a spreadsheet keeps only 15 digits of a number
            return f"{value:.14E}"
        padded = re.fullmatch(r'(?:"([^"]*)"|\\(.))?(0+)', number_format or "")
        return f"{padded[1] or padded[2] or ''}{int(value):0{len(padded[3])}d}" if padded else str(int(value))
    return "" if value is None else str(value)
