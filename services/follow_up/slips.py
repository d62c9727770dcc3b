"""The slips of a whole batch, for printing at once."""

from functools import cache, partial
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from retinaq.services.follow_up.documents import BLIND, Document, DocumentQuery, blind_among, in_wording
from retinaq.services.follow_up.languages import patients_languages
from retinaq.services.follow_up.wording import DEFAULT_LANGUAGE, languages, load_wording
from retinaq.services.http.fields import RowId
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import EPISODES, Scope
from retinaq.services.worklist.reports import load_reports
from retinaq.shared.database.batches import batches
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import NotFound


class SlipsQuery(DocumentQuery):
    cursor: RowId | None = None
    limit: int = Field(500, ge=1, le=500)


class LeftOut(BaseModel):
    patient: str
    why: str


class Slips(BaseModel):
    items: list[Document]
    left_out: list[LeftOut]
    next: int | None


def batch_slips(
    connection: Connection, caller: Caller, batch_id: int, query: SlipsQuery
) -> tuple[Slips, list[Row[Any]]]:
    """The slips in the order in which the patients came, and the episode of each."""
    if not connection.scalar(
        select(batches.c.id).where(batches.c.id == batch_id, caller.site_filter(batches.c.site_id))
    ):
        raise NotFound("There is no such batch.")
    wanted = EPISODES.where(*Scope(batch=batch_id).conditions(caller), episodes.c.id > (query.cursor or 0))
    rows = connection.execute(wanted.order_by(episodes.c.id).limit(query.limit + 1)).all()
    slips = Slips(items=[], left_out=[], next=rows[query.limit - 1].id if len(rows) > query.limit else None)
    page, printed, offered = rows[: query.limit], [], languages(connection)
    own = patients_languages(connection, page, offered) if offered[1:] and not query.language else {}
    blind = blind_among(connection, caller, page)
    wording_of = cache(partial(load_wording, connection))
    for report in load_reports(connection, page, with_photographs=False):
        episode = report.episode
        if episode.being_graded or episode.id in blind:
            why = "Their photographs are still being graded." if episode.being_graded else BLIND
            slips.left_out.append(LeftOut(patient=episode.patient or episode.file, why=why))
        else:
            language = query.language or own.get(episode.id) or DEFAULT_LANGUAGE
            slips.items.append(in_wording(wording_of(language), report, "slip", language))
            printed.append(episode)
    return slips, printed
