"""The slips of a whole batch, for printing at once."""

from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from retinaq.services.follow_up.documents import Document, DocumentQuery, in_words, refuse_if_blind
from retinaq.services.follow_up.languages import patients_language
from retinaq.services.follow_up.wording import DEFAULT_LANGUAGE, languages
from retinaq.services.http.fields import RowId
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import EPISODES, Scope
from retinaq.services.worklist.reports import load_reports
from retinaq.shared.database.batches import batches
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import Conflict, NotFound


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
    printed, offered = [], languages(connection)
    for report in load_reports(connection, rows[: query.limit]):
        episode = report.episode
        try:
            if episode.being_graded:
                raise Conflict("Their photographs are still being graded.")
            refuse_if_blind(connection, caller, episode)
            language = query.language or (patients_language(connection, episode, offered) if offered[1:] else None)
            slips.items.append(in_words(connection, report, "slip", language or DEFAULT_LANGUAGE))
            printed.append(episode)
        except Conflict as obstacle:
            slips.left_out.append(LeftOut(patient=episode.patient or episode.file, why=str(obstacle)))
    return slips, printed
