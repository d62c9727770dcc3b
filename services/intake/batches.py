"""Opening a batch, or finding the one to resume, and saying how far it has come."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from retinaq.services.http import audit
from retinaq.services.http.roles import Caller, Permission
from retinaq.services.intake.resuming import batch_holding
from retinaq.services.intake.schemas import Batch, Batches, Fingerprint, NewBatch, Page, Progress
from retinaq.shared.cameras.schedule import is_learning_from
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import sites
from retinaq.shared.domain import OUTCOMES, Method, Stage, Status
from retinaq.shared.refusal import Conflict, Forbidden, NotFound
from retinaq.shared.register.enrolment import Register, add_site, find_site

BATCHES = select(
    batches,
    batches.c.keep_masks.label("masks"),
    batches.c.withdrawn_at.is_not(None).label("withdrawn"),
    sites.c.name.label("site"),
).join(sites)
_RATE_SAMPLE = 50

# These run for every poll of a batch, so they are built once.
_OWN = jobs.c.batch_id == bindparam("batch")
_TALLY = select(jobs.c.status, jobs.c.stage, func.count()).where(_OWN).group_by(jobs.c.status, jobs.c.stage)
_LATEST_TIMES = (
    select(jobs.c.finished_at)
    .where(_OWN, jobs.c.status == Status.GRADED, jobs.c.stage == Stage.GRADING)
    .order_by(jobs.c.id.desc())
    .limit(_RATE_SAMPLE)
)


def find_batch(connection: Connection, by: Caller, batch_id: int) -> Row[Any]:
    batch = connection.execute(BATCHES.where(batches.c.id == batch_id)).first()
    if batch is None or not by.may_see(batch.site_id):
        raise NotFound("There is no such batch.")
    return batch


def lock_batch(connection: Connection, batch_id: int) -> tuple[Row[Any], Register]:
    """The batch as it is now, and its site's register. It may have been moved or withdrawn since the request began."""
    this = BATCHES.where(batches.c.id == batch_id)
    register = Register(connection, connection.execute(this).one().site_id)
    batch = connection.execute(this).one()
    if batch.withdrawn:
        raise Conflict(f"The batch {batch.name} has been withdrawn. Start a new one.")
    return (batch, register) if batch.site_id == register.site_id else lock_batch(connection, batch_id)


def allowed_site(connection: Connection, by: Caller, name: str | None) -> int | None:
    """The site of this name, or None for one that the caller may make."""
    site_id = find_site(connection, name) if name else None
    if not by.all_sites and site_id not in by.site_ids:
        own = connection.scalars(select(sites.c.name).where(sites.c.id.in_(by.site_ids), sites.c.name.is_not(None)))
        raise Forbidden(f"Name one of the sites that you may upload to: {', '.join(own) or 'you have none yet'}.")
    return site_id


def new_site(connection: Connection, name: str | None) -> int:
    site_id = add_site(connection, name)
    if name:
        audit.record(connection, "add-site", site_id=site_id, detail={"name": name})
    return site_id


def files_held(connection: Connection, batch_ids: Iterable[int]) -> dict[int, int]:
    counts = select(jobs.c.batch_id, func.count().label("files")).where(jobs.c.batch_id.in_(batch_ids))
    return {row.batch_id: row.files for row in connection.execute(counts.group_by(jobs.c.batch_id))}


def look_up(connection: Connection, by: Caller, files: Sequence[Fingerprint]) -> Progress | None:
    """The caller's batch, of any name and site, that holds these files already."""
    batch_id = batch_holding(connection, files, by.site_filter(batches.c.site_id), batches.c.method == Method.DEFAULT)
    return progress(connection, find_batch(connection, by, batch_id)) if batch_id else None


def list_batches(connection: Connection, by: Caller, page: Page) -> Batches:
    query = BATCHES.where(by.site_filter(batches.c.site_id)).order_by(batches.c.id.desc())
    if page.cursor:
        query = query.where(batches.c.id < page.cursor)
    rows = connection.execute(query.limit(page.limit + 1)).all()
    items = [Batch(**row._asdict()) for row in rows[: page.limit]]
    return Batches(items=items, next=items[-1].id if len(rows) > page.limit else None)


def open_batch(connection: Connection, by: Caller, new: NewBatch) -> tuple[Row[Any], bool]:
    """The batch, and whether it is new."""
    if new.method is not Method.DEFAULT and not by.may(Permission.ADMINISTER):
        raise Forbidden("Only an administrator may choose a research method.")
    site_id = allowed_site(connection, by, new.site)
    earlier = _by_key(connection, by, new) or _to_resume(connection, by, new, site_id)
    if earlier:
        if (new.chosen or 0) > (earlier.chosen or 0):  # sending a few of its files again does not finish it
            connection.execute(update(batches).where(batches.c.id == earlier.id).values(chosen=new.chosen))
        return find_batch(connection, by, earlier.id), False
    values = new.model_dump(include={"name", "method", "pattern", "key", "chosen"}, exclude_none=True)
    adding = insert(batches).values(site_id=site_id or new_site(connection, new.site), keep_masks=new.masks, **values)
    return find_batch(connection, by, connection.execute(adding.returning(batches.c.id)).scalar_one()), True


def progress(connection: Connection, batch: Row[Any]) -> Progress:
    counts, stages = Counter(dict.fromkeys(Status, 0)), dict.fromkeys(Stage, 0)
    for status, stage, count in connection.execute(_TALLY, {"batch": batch.id}):
        counts[status] += count
        if status is Status.RUNNING:
            stages[stage] = count
    total, finished = counts.total(), sum(counts[outcome] for outcome in OUTCOMES)
    if total and finished == total and is_learning_from(connection, batch.id):
        finished -= 1  # its photographs may yet be graded again
    left = _seconds_for(connection, batch.id, total - finished) if finished < total else 0
    return Progress(**batch._asdict(), total=total, finished=finished, counts=counts, stages=stages, seconds_left=left)


def _seconds_for(connection: Connection, batch_id: int, unfinished: int) -> float | None:
    """At the rate of the batch's latest photographs."""
    times = connection.scalars(_LATEST_TIMES, {"batch": batch_id}).all()
    if len(times) < 2:
        return None
    return float(round(unfinished * (now() - min(times)).total_seconds() / (len(times) - 1), 1))


def _by_key(connection: Connection, by: Caller, new: NewBatch) -> Row[Any] | None:
    batch_id = connection.scalar(select(batches.c.id).where(batches.c.key == new.key)) if new.key else None
    return find_batch(connection, by, batch_id) if batch_id else None


def _to_resume(connection: Connection, by: Caller, new: NewBatch, site_id: int | None) -> Row[Any] | None:
    """A batch of this method that holds these files, and has this name and site or was opened with them."""
    if not new.resume:
        return None
    other = sites.alias()
    this_site = select(other.c.id).where(other.c.id == site_id if new.site else other.c.name.is_(None))
    batch_id = batch_holding(
        connection,
        new.resume,
        by.site_filter(batches.c.site_id),
        batches.c.method == new.method,
        (batches.c.name == new.name) | (batches.c.first_name == new.name),
        batches.c.site_id.in_(this_site) | batches.c.first_site_id.in_(this_site),
    )
    return find_batch(connection, by, batch_id) if batch_id else None
