"""Languages by name, and which one a slip or a letter opens in."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

from babel import Locale, UnknownLocaleError
from sqlalchemy import Connection, Row, select

from retinaq.services.http.fields import LANGUAGE
from retinaq.shared.database.register import episodes, sites

_HEADING = re.compile(r"\b(language|lang|mother tongue)\b", re.IGNORECASE)


@cache
def english_names() -> dict[str, str]:
    """Each language's name, by its tag."""
    return {code.replace("_", "-"): name for code, name in Locale("en").languages.items()}


def tag_of(typed: str) -> str | None:
    """The tag of a language given by its English name or its tag, in any case."""
    language, *rest = typed.strip().replace("_", "-").split("-")
    tag = "-".join([language.lower(), *(part.title() if len(part) == 4 else part.upper() for part in rest)])
    named = (code for code, name in english_names().items() if name.casefold() == typed.strip().casefold())
    return next(named, tag if re.fullmatch(LANGUAGE, tag) else None)


def name_of(tag: str) -> str:
    """In English and in itself, such as "Tamil · தமிழ்"."""
    return " · ".join(_names(tag))


def is_right_to_left(tag: str) -> bool:
    locale = _locale(tag)
    return bool(locale and locale.text_direction == "rtl")


def patients_language(connection: Connection, episode: Row[Any], offered: Collection[str]) -> str | None:
    """The language that the register last gave for the patient, or else their site's, if it is one of those offered."""
    theirs = episodes.c.patient_id == episode.patient_id if episode.patient_id else episodes.c.id == episode.id
    for notes in connection.scalars(select(episodes.c.notes).where(theirs).order_by(episodes.c.started_on.desc())):
        for said in (
            text.strip().casefold() for heading, text in notes.items() if _HEADING.search(heading.replace("_", " "))
        ):
            for tag in offered:
                if said in map(str.casefold, (tag, *_names(tag))):
                    return tag
    of_site = connection.scalar(select(sites.c.language).where(sites.c.id == episode.site_id))
    return of_site if of_site in offered else None


def _names(tag: str) -> list[str]:
    locale = _locale(tag)
    names = (locale.english_name, locale.display_name) if locale else (english_names().get(tag, tag),)
    return list(dict.fromkeys(name or tag for name in names))


def _locale(tag: str) -> Locale | None:
    try:
        return Locale.parse(tag, sep="-", resolve_likely_subtags=False)
    except (UnknownLocaleError, ValueError):
        return None
