"""The cells of a workbook's visible pages, as their author sees them."""

import io
import re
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

Rows = Callable[[], Iterable[list[str]]]


class TooLarge(Exception):
    """The workbook unpacks to more than `MAX_UNPACKED_BYTES`."""


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLE))


def pages(data: bytes) -> dict[str, Rows]:
    """Each page by its title, with every row from the first. A damaged workbook can raise nearly anything."""
    if data.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TooLarge
        if "xl/workbook.xml" in archive.namelist():
            return _xlsx_pages(data)
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    visible = [page.name for page in book.sheets_metadata if page.visible == SheetVisibleEnum.Visible]
    return {title: partial(_calamine_rows, book, title) for title in visible}


def _calamine_rows(book: Any, title: str) -> Iterator[list[str]]:
    page = book.get_sheet_by_name(title)
    if page.start:
        for row in islice(page.iter_rows(), _SHEET_ROWS):
            yield [_shown(value) for value in row[:MAX_COLUMNS]]


def _xlsx_pages(data: bytes) -> dict[str, Rows]:
    import openpyxl  # unlike calamine it gives each cell's format, and the number 7 in the format 000 is the ID 007

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    return {page.title: partial(_xlsx_rows, page) for page in book.worksheets if page.sheet_state == "visible"}


def _xlsx_rows(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # many programs write them wrongly
    for row in islice(page.iter_rows(), _SHEET_ROWS):
        yield [_shown(cell.value, cell.number_format) for cell in row[:MAX_COLUMNS]]


def _shown(value: Any, number_format: str | None = None) -> str:
    if isinstance(value, date):
        return value.isoformat()[:10]
    if type(value) in (int, float) and value == int(value):
        if abs(value) >= 10**15:  # a spreadsheet keeps only 15 digits of a number
            return f"{value:.14E}"
        padded = re.fullmatch(r'(?:"([^"]*)"|\\(.))?(0+)', number_format or "")
        return f"{padded[1] or padded[2] or ''}{int(value):0{len(padded[3])}d}" if padded else str(int(value))
    return "" if value is None else str(value)
