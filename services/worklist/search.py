"""Finding patients by part of an ID, a name in any order and without its accents, a telephone or a national number."""

import glob
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from typing import Any

from sqlalchemy import ColumnElement, Connection, LargeBinary, and_, cast, exists, func, or_, select

from retinaq.shared.database.register import episodes, patients
from retinaq.shared.register.programme_ids import one_spelling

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
    ways = [_spelt_with(patients.c.identifier, [text], "", on_sqlite)]
    if words := re.findall(r"[^\s,.^-]+", _dropped(text, _APOSTROPHES)):
        ways.append(_spelt_with(patients.c.name, words, _APOSTROPHES, on_sqlite))
    if (number := _dropped(text, _IN_PHONE_NUMBERS)).isdecimal():
        typed = number[-_SUBSCRIBER_DIGITS:]
        western = "".join(str(int(digit)) for digit in typed)
        ways += [_holds(patients.c.phone, digits, _IN_PHONE_NUMBERS) for digits in {typed, western}]
    with suppress(ValueError):
        ways.append(patients.c.programme_id == one_spelling(text))
    # A few matches are quickest found by id, and many by walking the worklist until the page is full.
    few = connection.scalars(select(patients.c.id).where(or_(*ways)).limit(_FEW_PATIENTS)).all()
    if len(few) == _FEW_PATIENTS:
        return exists().where(patients.c.id == episodes.c.patient_id, or_(*ways))
    return episodes.c.id.in_(connection.scalars(select(episodes.c.id).where(episodes.c.patient_id.in_(few))).all())


def _dropped(text: str, characters: str) -> str:
    return text.translate(dict.fromkeys(map(ord, characters)))


def _without(column: ColumnElement[Any], characters: str) -> ColumnElement[Any]:
    return reduce(lambda text, character: func.replace(text, character, "", type_=column.type), characters, column)


def _holds(column: ColumnElement[Any], text: str, ignored: str) -> ColumnElement[bool]:
    """Whether it holds the text once the `ignored` characters are taken out, which few rows get as far as needing."""
    exactly = _without(column, ignored).contains(text, autoescape=True)
    in_order = "%".join(re.sub("[%_/]", r"/\g<0>", character) for character in text)
    return column.like(f"%{in_order}%", escape="/") & exactly if ignored else exactly


def _spelt_with(column: ColumnElement[Any], words: list[str], ignored: str, on_sqlite: bool) -> ColumnElement[bool]:
    """Whether it holds every word, whatever the case and accents of either. Neither database is sure to know those."""
    plain = ["".join(map(_plain, _ACCENTS.sub("", word))) for word in words]
    bare = _without(column, ignored)
    if not on_sqlite:
        return and_(*(bare.regexp_match(_any_spelling(word, re.escape)) for word in plain))
    is_beyond_ascii = func.length(column) < func.length(cast(column, LargeBinary))  # else LIKE does, and is faster
    spelt = (bare.bool_op("GLOB")(f"*{_any_spelling(word, glob.escape)}*") for word in plain)
    return and_(*(_holds(column, word, ignored) for word in plain)) | and_(is_beyond_ascii, *spelt)


def _any_spelling(word: str, escape: Callable[[str], str]) -> str:
    return "".join(f"[{_spellings()[letter]}]" if letter in _spellings() else escape(letter) for letter in word)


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
