"""The manifest that lies among the photographs, in their folder or archive."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from retinaq.services.intake.date_order import DateOrder
from retinaq.services.intake.manifest.rows import Manifest, manifest_table, read_manifest
from retinaq.services.intake.problems import Kind, Problem
from retinaq.services.intake.sources import Source
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.shared.refusal import Refusal
from retinaq.shared.tables.reading import MAX_SHEET_BYTES, is_table

MOST_SHEETS = 20  # more than this are a camera's reports, one for each patient
_OUR_HEADINGS = ({"p_referable", "p_severe"}, {"model_left_grade", "model_right_grade"})  # results, and the export


@dataclass(frozen=True)
class Enclosed:
    sheet: Source | None = None
    problems: list[Problem] = field(default_factory=list)


def find_enclosed(sources: Iterable[Source]) -> Enclosed:
    """The only sheet of patients among these files. Where there are several, someone is asked to choose."""
    tables = [source for source in sources if is_table(source.path) and source.size <= MAX_SHEET_BYTES]
    sheets = tables if len(tables) > MOST_SHEETS else [source for source in tables if _lists_patients(source)]
    if len(sheets) <= 1:
        return Enclosed(next(iter(sheets), None))
    message = (
        f"{len(sheets)} spreadsheets lie among the photographs, such as {sheets[0].path} and {sheets[1].path}, "
        "so none is read. Give the right one as the manifest."
    )
    return Enclosed(problems=[Problem(kind=Kind.UNREAD_COLUMN, message=message)])


def read_enclosed(sheet: Source, date_order: DateOrder | None) -> Manifest:
    """Nobody named this file, so a refusal does."""
    try:
        return read_manifest(sheet.read(), date_order)
    except (Refusal, UnreadablePhotograph) as error:
        raise Refusal(f"{sheet.path} lies among the photographs, and is read as their manifest.\n{error}") from None


def _lists_patients(source: Source) -> bool:
    try:
        sheets = manifest_table(source.read()).sheets
    except UnreadablePhotograph:
        return False
    except Refusal:
        return True  # it may hold an alarm, so its fault is told, and it is not passed over
    return any(not any(ours <= set(sheet.headings) for ours in _OUR_HEADINGS) for sheet in sheets)
