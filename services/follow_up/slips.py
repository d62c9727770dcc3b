"""The slips of a whole batch, for printing at once."""

from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from retinaq.services.follow_up.documents import Document, DocumentQuery, compose
from retinaq.services.http.fields import RowId
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import EPISODES, Scope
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
    printed = []
    for episode in rows[: query.limit]:
        try:
            if episode.being_graded:
                raise Conflict("Their photographs are still being graded.")
            slips.items.append(compose(connection, caller, episode, "slip", query.language))
            printed.append(episode)
        except Conflict as obstacle:
            slips.left_out.append(LeftOut(patient=episode.patient or episode.file, why=str(obstacle)))
    return slips, printed
