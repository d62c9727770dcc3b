"""Finding patients by part of an ID, a name in any order and without its accents, or a telephone number."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, reduce
from typing import Any

from sqlalchemy import ColumnElement, Connection, LargeBinary, and_, cast, exists, func, or_, select

from retinaq.shared.database.register import episodes, patients

_FEW_PATIENTS = 1000
_APOSTROPHES = "'\u2019\u2018\u02bc`"
_IN_PHONE_NUMBERS = " -+()./"
_SUBSCRIBER_DIGITS = 9  # what comes before them may be a country's code, a 0 or nothing
_ACCENTS = re.compile("[\u0300-\u036f\u0653-\u0655]")  # and Arabic's madda and hamza; never an Indian vowel sign
_STRUCK_THROUGH = str.maketrans("øłđħ\u0131ς", "oldhi\u03c3")


def of_patients_like(connection: Connection, text: str) -> ColumnElement[bool]:
    """Holds for the episodes of the patients who match."""
    text = unicodedata.normalize("NFKC", text)
    on_sqlite = connection.dialect.name == "sqlite"
    ways = [_holds(patients.c.identifier, text, on_sqlite)]
    if words := _words(text):
        name = _without(patients.c.name, _APOSTROPHES)
        ways.append(and_(*(_holds(name, word, on_sqlite) for word in words)))
    if (number := text.translate(dict.fromkeys(map(ord, _IN_PHONE_NUMBERS)))).isdecimal():
        typed = number[-_SUBSCRIBER_DIGITS:]
        phone = _without(patients.c.phone, _IN_PHONE_NUMBERS)
        ways += [phone.contains(digits) for digits in {typed, "".join(str(int(digit)) for digit in typed)}]
    # A few matches are quickest found by id, and many by walking the worklist until the page is full.
    few = connection.scalars(select(patients.c.id).where(or_(*ways)).limit(_FEW_PATIENTS)).all()
    if len(few) == _FEW_PATIENTS:
        return exists().where(patients.c.id == episodes.c.patient_id, or_(*ways))
    return episodes.c.id.in_(connection.scalars(select(episodes.c.id).where(episodes.c.patient_id.in_(few))).all())


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,.^-]+", text.translate(dict.fromkeys(map(ord, _APOSTROPHES))))


def _without(column: ColumnElement[Any], characters: str) -> ColumnElement[Any]:
    return reduce(lambda text, character: func.replace(text, character, "", type_=column.type), characters, column)


def _holds(column: ColumnElement[Any], text: str, on_sqlite: bool) -> ColumnElement[bool]:
    """Whether it holds the text, whatever the case and accents of either. Neither database is sure to know those."""
    letters = [_plain(character) for character in text if not _ACCENTS.match(character)]
    spellings = [_spellings().get(letter, letter) for letter in letters]
    if not on_sqlite:
        return column.regexp_match("".join(f"[{each}]" if len(each) > 1 else re.escape(each) for each in spellings))
    pattern = "".join(f"[{each}]" if len(each) > 1 or each in "*?[" else each for each in spellings)
    is_beyond_ascii = func.length(column) < func.length(cast(column, LargeBinary))  # else LIKE does, and is faster
    return column.contains("".join(letters), autoescape=True) | (
        is_beyond_ascii & column.bool_op("GLOB")(f"*{pattern}*")
    )


def _plain(character: str) -> str:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", character.lower())).translate(_STRUCK_THROUGH)
    return plain if len(plain) == 1 else character


@cache
def _spellings() -> dict[str, str]:
    """For each plain letter, every letter that stands for it. The scripts with case or accents lie below U+2000."""
    found: dict[str, str] = defaultdict(str)
    for character in filter(str.isalpha, map(chr, range(0x2000))):
        found[_plain(character)] += character
    return dict(found)
