"""What a manifest's cells mean. Each reader raises ValueError with what to write instead."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from retinaq.services.intake.date_order import DateOrder
from retinaq.shared.register.details import composed

_NOT_GIVEN = {"", "-", "--", "\u2013", "\u2014", "?", "n/a", "#n/a", "unknown", "not known"}
_NOT_RECORDED = {*_NOT_GIVEN, "na", "n.a.", "nan", "null", "none", "nil", "not done", "not recorded"}
_SEXES = {"f": "female", "female": "female", "woman": "female", "m": "male", "male": "male", "man": "male"}
_SEXES |= dict.fromkeys(("o", "other", "x", "transgender"), "other")
_ANSWERS = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0", "x", "✓", "✔"), True)
_ANSWERS |= dict.fromkeys(("no", "n", "false", "f", "0", "0.0"), False)
# Counting fingers, hand movements, and light or none: all far below any chart's top line.
_OFF_THE_CHART = r"(cf|fc|hm|n?pl|n?lp|no ?pl|counting fingers|hand mo(vement|tion)s?)(?![a-z]).*"
# The distance is up to 6 metres, or 10 or 20 feet; the Monoyer chart counts tenths.
_SNELLEN = re.compile(
    r"(<)? ?([1-6]|10|20|(?:[7-9]|1[1-6])(?= ?/ ?10\b)) ?/ ?([1-9]\d{0,3}(?:\.\d)?) ?(p|partial|\(p\)|[+-]\d?)?"
)
_TIME = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}|(\d{{4}})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{{4}}|\d\d){_TIME}")


def is_blank(text: str, column: str) -> bool:
    """NA and Nil say nothing in most columns, but they can be someone's ID or name."""
    return text.casefold() in (_NOT_GIVEN if column.startswith(("file", "patient", "name")) else _NOT_RECORDED)


def digits(text: str) -> str:
    """An ID or a telephone number, unless a spreadsheet has taken it for a quantity."""
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text, re.IGNORECASE):
        raise ValueError("a spreadsheet has rounded this number; format the column as text and type it again")
    return words(text)


def words(text: str) -> str:
    line = composed(re.sub(r"[\x00-\x1f]+", " ", text).strip())
    if not 0 < len(line) <= 255:
        raise ValueError("it is not a line of text of up to 255 characters")
    return line


def note(text: str, longest: int = 255) -> str:
    """Any text, on one line, cut short if need be."""
    line = composed(re.sub(r"[\x00-\x1f]+", " ", text)).strip()
    return line if len(line) <= longest else f"{line[: longest - 1]}\u2026"


def sex(text: str) -> str:
    if text.casefold() not in _SEXES:
        raise ValueError("write F, M or other")
    return _SEXES[text.casefold()]


def answer(text: str) -> bool:
    if text.casefold() not in _ANSWERS:
        raise ValueError("write yes or no")
    return _ANSWERS[text.casefold()]


def age(text: str) -> int:
    years = re.fullmatch(r"(\d{1,3})([.,]\d+)? ?(y|yrs?|years?)?\.?", text.casefold())
    if not years or int(years[1]) > 125:
        raise ValueError("write the age in years")
    return int(years[1])


def acuity(text: str, heading: str) -> float:
    """Decimal Snellen. A bare number needs its scale in the heading: 0.1 is good in logMAR and blind in decimal."""
    text, heading = text.casefold().replace(",", "."), heading.casefold()
    if re.fullmatch(_OFF_THE_CHART, text):
        return 0.0
    if snellen := _SNELLEN.fullmatch(text):
        return min(int(snellen[2]) / float(snellen[3]) * (0.99 if snellen[1] else 1), 4.0)
    if not re.fullmatch(r"[+-]?(\d(\.\d+)?|\.\d+)", text):
        raise ValueError(
            "write it as 6/12, 20/40, 5/10, CF, HM or PL; if it has become a date, format the column as text"
        )
    if "logmar" in heading and float(text) >= -0.6:
        return float(round(10 ** -float(text), 3))
    if "decimal" in heading and 0 <= float(text) <= 4:
        return float(text)
    raise ValueError('write it as 6/12, or put "logMAR" or "decimal" in the heading')


def order_shown(heading: str, texts: Iterable[str]) -> DateOrder | None:
    """The order of a column's dates, where its heading gives it or some of them can be read in only one way."""
    if hint := re.search(r"\b(dd?\W?mm?|mm?\W?dd?)\W?yy", heading.casefold()):
        return DateOrder.DAY_FIRST if hint[1][0] == "d" else DateOrder.MONTH_FIRST
    pairs = [(int(parts[1]), int(parts[2])) for text in texts if (parts := _YEAR_LAST.fullmatch(text))]
    shown = {DateOrder.DAY_FIRST if a > b else DateOrder.MONTH_FIRST for a, b in pairs if min(a, b) <= 12 < max(a, b)}
    return shown.pop() if len(shown) == 1 else None


def day(text: str, order: DateOrder | None) -> date:
    if parts := _YEAR_FIRST.fullmatch(text):
        year, month, day_of_month = (int(part) for part in parts.groups() if part)
    elif parts := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, parts.groups())
        if order is None and first != second and max(first, second) <= 12:
            raise ValueError(
                "the date is ambiguous. Say whether the day or the month comes first "
                "(on the command line, --date-order dmy or mdy), or write dates as 2025-03-31"
            )
        day_first = order is DateOrder.DAY_FIRST if order else first > 12
        day_of_month, month = (first, second) if day_first else (second, first)
    elif re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise ValueError("this is a spreadsheet's number for a day; format the column as dates and save it again")
    else:
        year, month, day_of_month = _with_month_name(text)
    latest = date.today() + timedelta(days=1)  # it is already tomorrow further east
    if year < 100:
        year = latest.year - (latest.year - year) % 100
    try:
        found = date(year, month, day_of_month)
    except ValueError:
        raise ValueError("there is no such day; write dates as 2025-03-31") from None
    if not date(1890, 1, 1) <= found <= latest:
        raise ValueError("that day is in the future or too long ago")
    return found


def _with_month_name(text: str) -> tuple[int, int, int]:
    plain = re.sub(rf"(?<=\d)(st|nd|rd|th)\b|^[a-z]+day\b|(?<=sep)t\b|{_TIME}$", "", text[:60], flags=re.IGNORECASE)
    spaced = " ".join(re.findall(r"\d+|[^\W\d]+", plain))
    for layout in ("%d {} %Y", "{} %d %Y", "%Y {} %d", "%d {} %y", "{} %d %y"):
        for month in ("%b", "%B"):
            try:
                found = datetime.strptime(spaced, layout.format(month))
            except ValueError:
                continue
            return found.year % 100 if "%y" in layout else found.year, found.month, found.day
    raise ValueError("write dates as 2025-03-31")
