"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

# A signed number, such as a telephone's, is only ever a number.
_FORMULA = re.compile(r"[\t\r\n]|\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@]")


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Each row as a line. None is empty, truth is `true` or `false`, and text stays as it was given.

    The one exception is text that a spreadsheet would run as a formula, which gets an apostrophe in front.
    """
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(_cell, row))
        yield line.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value
