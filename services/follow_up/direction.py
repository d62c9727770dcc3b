"""Text that mixes directions of writing, marked up so that a browser keeps each part in its order.

Left to itself, a browser lays out the groups of a telephone number or a date from right to left when Arabic or Hebrew
comes before them: +971 4 123 4567 becomes 4567 123 4 971+.
"""

import re
import unicodedata
from itertools import groupby

from markupsafe import Markup, escape

# From the first letter or digit, with a sign before it, to the last. Punctuation around it belongs to the sentence.
_PHRASE = re.compile(r"(?:\+|\((?=[^(]*\).*\w)|< ?)?\w(?:.*[^\s.,;:!?()·/-])?")


def in_order(text: str) -> Markup:
    """The text as HTML. It must stand in an element that keeps its line breaks."""
    return Markup("\n").join(map(_line, text.splitlines()))


def _line(line: str) -> Markup:
    if not any(map(_runs_leftwards, line)):
        return _left_to_right(line) if line else Markup()
    stretches = ("".join(characters) for _, characters in groupby(line, _runs_leftwards))
    return Markup().join(map(_stretch, stretches))


def _stretch(text: str) -> Markup:
    phrase = None if _runs_leftwards(text[0]) else _PHRASE.search(text)
    if not phrase:
        return escape(text)
    end = phrase.end() + (phrase[0].count("(") > phrase[0].count(")") and text[phrase.end() :].startswith(")"))
    return escape(text[: phrase.start()]) + _left_to_right(text[phrase.start() : end]) + text[end:]


def _left_to_right(text: str) -> Markup:
    """An override, since groups of Arabic-Indic digits swap places even in a left-to-right element."""
    is_number = not any(map(str.isalpha, text))
    return Markup('<bdo dir="ltr" class="nowrap">{}</bdo>' if is_number else '<bdo dir="ltr">{}</bdo>').format(text)


def _runs_leftwards(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL") or character == "\N{ARABIC COMMA}"
