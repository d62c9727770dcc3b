"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

# A signed number, such as a telephone's, is only ever a number.
_FORMULA = re.compile(r"[\t\r\n]|\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@]")
_SPECIAL = (bool, str)


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Each row as a line. None is empty, truth is `true` or `false`, and text stays as it was given.

    The one exception is text that a spreadsheet would run as a formula, which gets an apostrophe in front.
    """
    line = io.StringIO()
    writer = csv.writer(line)
    for row in rows:
        writer.writerow([_cell(value) if isinstance(value, _SPECIAL) else value for value in row])
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def _cell(value: bool | str) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return f"'{value}" if _FORMULA.match(value) else value
