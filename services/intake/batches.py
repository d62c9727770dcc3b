"""Opening a batch, or finding the one to resume, and saying how far it has come."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection, Row, func, insert, select, update

from retinaq.services.http.roles import Caller, Permission
from retinaq.services.intake.lowered import report_lowered
from retinaq.services.intake.schemas import Batch, Batches, NewBatch, Page, Progress
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import sites
from retinaq.shared.domain import OUTCOMES, Method, Stage, Status
from retinaq.shared.jobs.backlog import regrade_batch
from retinaq.shared.refusal import Forbidden, NotFound
from retinaq.shared.register.corrections.mending import Mending
from retinaq.shared.register.corrections.restating import change_pattern
from retinaq.shared.register.enrolment import Register, add_site, find_site

_BATCHES = select(batches, batches.c.keep_masks.label("masks"), sites.c.name.label("site")).join(sites)
_NEWEST_FIRST = _BATCHES.order_by(batches.c.id.desc())
_RESUMABLE = 20  # how many like batches to look through
_RATE_SAMPLE = 50


def find_batch(connection: Connection, by: Caller, batch_id: int) -> Row[Any]:
    batch = connection.execute(_BATCHES.where(batches.c.id == batch_id)).first()
    if batch is None or not by.may_see(batch.site_id):
        raise NotFound("There is no such batch.")
    return batch


def list_batches(connection: Connection, by: Caller, page: Page) -> Batches:
    query = _NEWEST_FIRST.where(by.site_filter(batches.c.site_id))
    if page.cursor:
        query = query.where(batches.c.id < page.cursor)
    rows = connection.execute(query.limit(page.limit + 1)).all()
    items = [Batch(**row._asdict()) for row in rows[: page.limit]]
    return Batches(items=items, next=items[-1].id if len(rows) > page.limit else None)


def open_batch(connection: Connection, by: Caller, new: NewBatch) -> tuple[Row[Any], bool]:
    """The batch, and whether it is new."""
    if new.method is not Method.DEFAULT and not by.may(Permission.ADMINISTER):
        raise Forbidden("Only an administrator may choose a research method.")
    site_id = find_site(connection, new.site) if new.site else None
    if not by.all_sites and site_id not in by.site_ids:
        own = connection.scalars(select(sites.c.name).where(sites.c.id.in_(by.site_ids), sites.c.name.is_not(None)))
        raise Forbidden(f"Name one of the sites that you may upload to: {', '.join(own) or 'you have none yet'}.")
    earlier = _by_key(connection, by, new) or _to_resume(connection, new, site_id)
    if earlier:
        _bring_up_to_date(connection, earlier, new)
        return find_batch(connection, by, earlier.id), False
    values = new.model_dump(include={"name", "method", "pattern", "key"}, exclude_none=True)
    adding = insert(batches).values(site_id=site_id or add_site(connection, new.site), keep_masks=new.masks, **values)
    return find_batch(connection, by, connection.execute(adding.returning(batches.c.id)).scalar_one()), True


def progress(connection: Connection, batch: Row[Any]) -> Progress:
    tally = select(jobs.c.status, jobs.c.stage, func.count()).where(jobs.c.batch_id == batch.id)
    counts, stages = Counter(dict.fromkeys(Status, 0)), dict.fromkeys(Stage, 0)
    for status, stage, count in connection.execute(tally.group_by(jobs.c.status, jobs.c.stage)):
        counts[status] += count
        if status is Status.RUNNING:
            stages[stage] = count
    total, finished = counts.total(), sum(counts[outcome] for outcome in OUTCOMES)
    left = _seconds_for(connection, batch.id, total - finished) if finished < total else 0
    return Progress(**batch._asdict(), total=total, finished=finished, counts=counts, stages=stages, seconds_left=left)


def _seconds_for(connection: Connection, batch_id: int, unfinished: int) -> float | None:
    """At the rate of the batch's latest photographs."""
    graded = select(jobs.c.finished_at).where(
        jobs.c.batch_id == batch_id, jobs.c.status == Status.GRADED, jobs.c.stage == Stage.GRADING
    )
    times = connection.scalars(graded.order_by(jobs.c.id.desc()).limit(_RATE_SAMPLE)).all()
    if len(times) < 2:
        return None
    return float(round(unfinished * (now() - min(times)).total_seconds() / (len(times) - 1), 1))


def _by_key(connection: Connection, by: Caller, new: NewBatch) -> Row[Any] | None:
    batch_id = connection.scalar(select(batches.c.id).where(batches.c.key == new.key)) if new.key else None
    return find_batch(connection, by, batch_id) if batch_id else None


def _to_resume(connection: Connection, new: NewBatch, site_id: int | None) -> Row[Any] | None:
    """A batch of this name, site and method that holds the same photographs under the same paths.

    The name alone will not do: a memory card comes back under it with another camp's patients, numbered from 001.
    """
    if not new.resume:
        return None
    sample = {file.file: file.sha256 for file in new.resume}
    alike = _NEWEST_FIRST.where(batches.c.name == new.name, batches.c.method == new.method)
    alike = alike.where(batches.c.site_id == site_id if new.site else sites.c.name.is_(None))
    for batch in connection.execute(alike.limit(_RESUMABLE)).all():
        own = select(*jobs.c["path", "sha256", "status"]).where(jobs.c.batch_id == batch.id)
        held = connection.execute(own.where(jobs.c.path.in_(sample))).all()
        same = {job.path for job in held if sample[job.path] == job.sha256}
        photographs = {job.path for job in held if job.status is not Status.REJECTED}
        # One photograph in common may be the camera's own sample, unless it is all that there is to compare.
        enough = min(
            2, len(sample), len(connection.execute(own.where(jobs.c.status != Status.REJECTED).limit(2)).all())
        )
        if same and len(same & photographs) >= enough and len(photographs - same) < max(len(same & photographs), 1):
            return batch
    return None


def _bring_up_to_date(connection: Connection, batch: Row[Any], new: NewBatch) -> None:
    if new.pattern and new.pattern != batch.pattern:
        mending = Mending(Register(connection, batch.site_id))
        change_pattern(mending, batch.id, new.pattern)
        report_lowered(connection, batch, mending.finish())
    if new.masks and not batch.keep_masks:
        connection.execute(update(batches).where(batches.c.id == batch.id).values(keep_masks=True))
        regrade_batch(connection, batch.id)
