"""Reads an XLS or ODS workbook from standard input, and prints its visible pages as JSON.

It is a process of its own because calamine lays out every cell up to the last one used. A few kilobytes with one cell
far down can take gigabytes, and running out of memory there ends the process.
"""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from retinaq.shared.tables.workbooks import MAX_COLUMNS, shown

_MEMORY_BYTES = 2**30


def _filled_rows(page: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(page.iter_rows() if page.start else (), 1):
        if any(cells := [shown(value) for value in row[:MAX_COLUMNS]]):
            yield number, cells


def _print_pages(most_rows: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS may refuse it
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    visible = [page.name for page in book.sheets_metadata if page.visible == SheetVisibleEnum.Visible]
    pages = {title: list(islice(_filled_rows(book.get_sheet_by_name(title)), most_rows)) for title in visible}
    sys.stdout.write(json.dumps(pages))


if __name__ == "__main__":
    _print_pages(int(sys.argv[1]))
