"""Languages by name, and which one a slip or a letter opens in."""

import re
from collections.abc import Collection, Sequence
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
    return patients_languages(connection, [episode], offered)[episode.id]


def patients_languages(
    connection: Connection, rows: Sequence[Row[Any]], offered: Collection[str]
) -> dict[int, str | None]:
    """The same for several rows of `episodes`, by their ids."""
    tags = {name.casefold(): tag for tag in reversed(list(offered)) for name in (tag, *_names(tag))}
    theirs = episodes.c.patient_id.in_({row.patient_id for row in rows if row.patient_id})
    nobodys = episodes.c.id.in_([row.id for row in rows if not row.patient_id])
    noted = (
        select(*episodes.c["id", "patient_id", "notes"]).where(theirs | nobodys).order_by(episodes.c.started_on.desc())
    )
    last_given: dict[int, str] = {}
    for episode in connection.execute(noted):
        for heading, text in episode.notes.items():
            if _HEADING.search(heading.replace("_", " ")) and (tag := tags.get(text.strip().casefold())):
                last_given.setdefault(episode.patient_id or -episode.id, tag)
    own_sites = sites.c.id.in_({row.site_id for row in rows}) & sites.c.language.in_(offered)
    of_site = {site.id: site.language for site in connection.execute(select(sites).where(own_sites))}
    return {row.id: last_given.get(row.patient_id or -row.id) or of_site.get(row.site_id) for row in rows}


def _names(tag: str) -> list[str]:
    locale = _locale(tag)
    names = (locale.english_name, locale.display_name) if locale else (english_names().get(tag, tag),)
    return list(dict.fromkeys(name or tag for name in names))


def _locale(tag: str) -> Locale | None:
    try:
        return Locale.parse(tag, sep="-", resolve_likely_subtags=False)
    except (UnknownLocaleError, ValueError):
        return None
