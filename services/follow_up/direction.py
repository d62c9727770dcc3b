"""Text that mixes directions of writing, marked up so that a browser keeps each part in its order.

Left to itself, a browser lays out the groups of a telephone number or a date from right to left when Arabic or Hebrew
comes before them: +971 4 123 4567 becomes 4567 123 4 971+.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, starmap

from markupsafe import Markup, escape

# From the first letter or digit, with a sign before it, to the last. Punctuation around it belongs to the sentence.
_PHRASE = re.compile(r"(?:\+|\((?=[^(]*\).*\w)|< ?)?\w(?:.*[^\s.,;:!?()·/-])?")
_FORCED = (
    "\N{LEFT-TO-RIGHT ISOLATE}\N{LEFT-TO-RIGHT OVERRIDE}{}\N{POP DIRECTIONAL FORMATTING}\N{POP DIRECTIONAL ISOLATE}"
)


def in_order(text: str) -> Markup:
    """The text as HTML. It must stand in an element that keeps its line breaks."""
    if text.isascii() and text.isprintable():  # one line, and most are
        return Markup(_marked(text, bool(text)))
    return Markup("\n".join(["".join(starmap(_marked, _parts(line))) for line in text.splitlines()]))


def _marked(part: str, is_forced: bool) -> str:
    if not is_forced:
        return escape(part)
    nowrap = "" if any(map(str.isalpha, part)) else ' class="nowrap"'  # a number
    return f'<bdo dir="ltr"{nowrap}>{escape(part)}</bdo>'


def in_order_as_text(text: str, *, right_to_left: bool) -> str:
    """The same with Unicode's own marks, for a PDF. Text that needs none has none, so that it can be searched."""
    if not (right_to_left or any(map(_runs_leftwards, text))):
        return "\n".join(text.splitlines())
    lines = (
        [_FORCED.format(part) if is_forced else part for part, is_forced in _parts(line)] for line in text.splitlines()
    )
    return "\n".join(map("".join, lines))


def _parts(line: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is forced to run left to right. Less than force lets groups of Arabic-Indic digits swap."""
    if not any(map(_runs_leftwards, line)):
        yield line, bool(line)
        return
    for text in ("".join(characters) for _, characters in groupby(line, _runs_leftwards)):
        phrase = None if _runs_leftwards(text[0]) else _PHRASE.search(text)
        if phrase:
            end = phrase.end() + (phrase[0].count("(") > phrase[0].count(")") and text[phrase.end() :].startswith(")"))
            yield from ((text[: phrase.start()], False), (text[phrase.start() : end], True), (text[end:], False))
        else:
            yield text, False


def _runs_leftwards(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL") or character == "\N{ARABIC COMMA}"
