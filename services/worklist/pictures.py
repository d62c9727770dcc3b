"""A photograph's pictures, in forms that a browser can show."""

from typing import Any

from sqlalchemy import Connection, Row, select

from retinaq.services.http.roles import Caller
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.results import results
from retinaq.shared.domain import Picture
from retinaq.shared.errors import Outage
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.shared.photographs.viewing import for_browser
from retinaq.shared.refusal import NotFound, Refusal
from retinaq.shared.runtime.store import MissingObject, Store


def picture_url(job_id: int | str, picture: Picture | str) -> str:
    return f"/api/v1/photographs/{job_id}/{picture}"


def find_photograph(connection: Connection, caller: Caller, job_id: int) -> Row[*tuple[Any, ...]]:
    found = connection.execute(
        select(*jobs.c["episode_id", "original_key"], batches.c.site_id, results.c.pictures_key)
        .join(batches, batches.c.id == jobs.c.batch_id)
        .outerjoin(results, results.c.id == jobs.c.result_id)
        .where(jobs.c.id == job_id, caller.site_filter(batches.c.site_id))
    ).first()
    if found is None:
        raise NotFound("There is no such photograph.")
    return found


def kept_picture(store: Store, photograph: Row[*tuple[Any, ...]], picture: Picture) -> tuple[list[bytes], str]:
    """A picture that the workers made, as one block, and its media type."""
    try:
        if photograph.pictures_key:
            kind = "image/png" if picture is Picture.OVERLAY else "image/jpeg"
            return [store.picture(photograph.pictures_key, picture)], kind
    except MissingObject:
        pass
    raise NotFound("This photograph has no such picture.")


def viewable_original(store: Store, photograph: Row[*tuple[Any, ...]]) -> tuple[list[bytes], str]:
    """The blocks of the original as a browser can show it, and its media type."""
    try:
        if not photograph.original_key:
            raise MissingObject
        return for_browser(store.get(photograph.original_key))
    except MissingObject:
        raise NotFound("This file's original is not kept.") from None
    except UnreadablePhotograph as error:
        raise Refusal(f"The original cannot be shown: {error}") from None
    except MemoryError:
        raise Outage("The server has too little memory to show this original now.") from None
