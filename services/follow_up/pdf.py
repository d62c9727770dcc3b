"""A case's report as a PDF/A. Typst shapes each script, and embeds what it needs of this machine's fonts."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from retinaq.services.follow_up.direction import in_order_as_text
from retinaq.services.follow_up.documents import Document, in_words
from retinaq.services.follow_up.languages import patients_language
from retinaq.services.follow_up.wording import DEFAULT_LANGUAGE, languages
from retinaq.services.worklist.listing import shown_photographs
from retinaq.services.worklist.reports import Report
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.results import results
from retinaq.shared.domain import Laterality, Picture
from retinaq.shared.refusal import Conflict
from retinaq.shared.runtime.store import MissingObject, Store
from retinaq.shared.triage.evidence import SIDES

_TEMPLATE = Path(__file__).parent / "templates" / "report.typ"
_UNDRAWN = re.compile(r'the text `"(.+?)"` could not be displayed')
_ESCAPED = re.compile(r"\\u\{([0-9a-f]+)\}")


class MissingFont(Conflict):
    def __init__(self, script: str) -> None:
        super().__init__(
            f"The server has no font for {script} letters, so it cannot write this report. "
            "Install Noto's fonts: on Debian, fonts-noto-core and fonts-noto-cjk."
        )


@dataclass(frozen=True)
class Draft:
    """All that the database has to say of a report."""

    letters: Sequence[Document]
    pictures_keys: dict[Laterality, str | None]


def draft(connection: Connection, report: Report, language: str | None = None) -> Draft:
    """Without a language it is in the patient's or their site's, and then in English."""
    own = patients_language(connection, report.episode, languages(connection)) or DEFAULT_LANGUAGE
    chosen = [language] if language else dict.fromkeys([own, DEFAULT_LANGUAGE])
    of_job = select(results.c.pictures_key).join(jobs, jobs.c.result_id == results.c.id)
    keys = {
        side: connection.scalar(of_job.where(jobs.c.id == int(photograph.id)))
        for side, photograph in shown_photographs(report.photographs).items()
    }
    return Draft([in_words(connection, report, "letter", each) for each in chosen], keys)


def report_pdf(store: Store, drafted: Draft, stamp: str) -> bytes:
    """`stamp` heads each page."""
    pictures = {}
    for side, key in drafted.pictures_keys.items():
        with suppress(MissingObject):  # the findings matter more
            pictures[side] = list(store.picture(key, Picture.PREVIEW)) if key else None
    sheets = [_sheet(letter, pictures) for letter in drafted.letters]
    return _typeset({"title": drafted.letters[0].title, "stamp": stamp, "sheets": sheets, "notice": None})


def notice_pdf(title: str, notice: str, stamp: str) -> bytes:
    return _typeset({"title": title, "stamp": stamp, "sheets": [], "notice": notice})


def _sheet(letter: Document, pictures: dict[Laterality, list[int] | None]) -> dict[str, Any]:
    def ordered(value: Any) -> Any:
        if not isinstance(value, str):
            return [ordered(part) for part in value]
        return in_order_as_text(value, right_to_left=letter.right_to_left)

    plain = ("programme", "contact", "title", "particulars", "text", "notes", "reader", "caveat")
    return {name: ordered(getattr(letter, name)) for name in plain} | {
        "language": letter.language.partition("-")[0],
        "right_to_left": letter.right_to_left,
        "advice": ordered("\n".join([letter.advice, *letter.steps])),
        "eyes": [
            {"title": ordered(eye.title), "findings": ordered(eye.findings), "picture": pictures.get(side)}
            for side, eye in zip(SIDES, letter.eyes, strict=True)
        ],
    }


def _typeset(content: dict[str, Any]) -> bytes:
    """PDF/A allows no empty box in place of a glyph. A letter without a font is refused, and a symbol becomes "?"."""
    import typst

    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    while True:
        try:
            pdf = typst.compile(_TEMPLATE, sys_inputs={"report": text}, pdf_standards="a-2b")
        except typst.TypstError as error:
            if not (quoted := "".join(_UNDRAWN.findall(error.message))):
                raise
            text = _without_undrawn(text, _ESCAPED.sub(lambda code: chr(int(code[1], 16)), quoted))
        else:
            assert isinstance(pdf, bytes)
            return pdf


def _without_undrawn(text: str, quoted: str) -> str:
    """Typst quotes one character that it could not draw, or a mark of direction beside it."""
    present = {one for one in set(text) if not one.isascii() and unicodedata.category(one) != "Cf"}
    undrawn = present & set(quoted)
    # These go all at once, since each would cost a search through every font.
    rare = {one for one in present if one > "\u2000" and unicodedata.category(one) in ("So", "Co", "Cn")}
    if (letters := sorted(filter(str.isalnum, undrawn))) or not (undrawn or rare):
        raise MissingFont(unicodedata.name(letters[0], "some").split()[0].title() if letters else "some") from None
    return text.translate(dict.fromkeys(map(ord, undrawn | rare), "?"))
