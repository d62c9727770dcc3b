"""The API by which a coordinator renames a batch, moves it to another site, or withdraws it."""

from collections.abc import Sequence
from typing import Annotated, Any

from apiflask import APIBlueprint
from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, select, update

from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.http.stale import Change
from retinaq.services.intake import batches, schemas
from retinaq.services.intake.doubts import episodes_of
from retinaq.services.intake.lowered import audit_lowered, report_lowered
from retinaq.shared.cameras.merging import follow_batch
from retinaq.shared.database import batches as tables
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.register.batch_moving import move_episodes
from retinaq.shared.register.batch_withdrawing import withdraw_episodes
from retinaq.shared.register.corrections.mending import Mending
from retinaq.shared.register.details import Line
from retinaq.shared.register.enrolment import Register

blueprint = APIBlueprint("batch_changes", __name__, url_prefix="/api/v1", tag="Intake")


class BatchChange(Change):
    name: Line | None = None
    site: Annotated[schemas.SiteName, Field(description="Null gives the batch a register of its own.")] = None


class ChangedBatch(schemas.Batch):
    summary: str


@blueprint.patch("/batches/<int:batch_id>")
@requires(Permission.CORRECT)
@blueprint.input(BatchChange, arg_name="change")
@blueprint.output(ChangedBatch)
def change_batch(batch_id: int, change: BatchChange) -> ChangedBatch:
    """Rename a batch, or move it with its patients, readings and referrals to another site.

    A long move is made in steps. If it is cut short, the same call finishes it.
    """
    with backend().database.write() as connection:
        before, _ = batches.lock_batch(connection, batches.find_batch(connection, caller(), batch_id).id)
        change.refuse_if_stale({"name": before.name, "site": before.site})
        site_id = _site_for(connection, before, change)
        first = {"first_name": before.name, "first_site_id": before.site_id} if before.first_name is None else {}
        this = update(tables.batches).where(tables.batches.c.id == batch_id)
        connection.execute(this.values(name=change.name or before.name, site_id=site_id, **first))
        audit.record(
            connection, "change-batch", site_id=site_id, detail={"batch": batch_id, "from_site": before.site_id}
        )
        batch = batches.find_batch(connection, caller(), batch_id)
        astray = _episodes(connection, batch_id, episodes.c.site_id != site_id)

    def move(connection: Connection, episode_ids: Sequence[int]) -> None:
        report_lowered(connection, batch, move_episodes(connection, batch_id, list(episode_ids), site_id))

    backend().database.in_steps(astray, move)
    follow_batch(backend().database, batch_id, site_id)
    moved = f" Screenings that moved with it: {len(astray)}." if astray else ""
    return ChangedBatch(**batch._asdict(), summary=f"The batch is {batch.name}, at {batch.site or 'no site'}.{moved}")


@blueprint.post("/batches/<int:batch_id>/withdrawal")
@requires(Permission.CORRECT)
@blueprint.output(ChangedBatch)
def withdraw_batch(batch_id: int) -> ChangedBatch:
    """Take a batch's patients off every list, and close it to further files.

    Whoever has been read, called or given a paper stays, and so does an alarm that no other batch holds.
    """
    with backend().database.write() as connection:
        site_id = batches.find_batch(connection, caller(), batch_id).site_id
        Register(connection, site_id)  # no upload is under way once its lock is held
        connection.execute(update(tables.batches).where(tables.batches.c.id == batch_id).values(withdrawn_at=now()))
        audit.record(connection, "withdraw-batch", site_id=site_id, detail={"batch": batch_id})
        batch, own = batches.find_batch(connection, caller(), batch_id), _episodes(connection, batch_id)

    def withdraw(connection: Connection, episode_ids: Sequence[int]) -> int:
        mending = Mending(Register(connection, site_id))
        kept = withdraw_episodes(mending, batch_id, episode_ids)
        audit_lowered(connection, site_id, mending.finish(), batch=batch_id)
        return kept

    kept = sum(backend().database.in_steps(own, withdraw))
    summary = f"The batch is withdrawn. Of its {len(own)} screenings, {kept} had to stay on the lists."
    return ChangedBatch(**batch._asdict(), summary=summary)


def _site_for(connection: Connection, batch: Row[Any], change: BatchChange) -> int:
    if "site" not in change.model_fields_set or change.site == batch.site:
        return int(batch.site_id)
    return batches.allowed_site(connection, caller(), change.site) or batches.new_site(connection, change.site)


def _episodes(connection: Connection, batch_id: int, *which: ColumnElement[bool]) -> Sequence[int]:
    own = select(episodes.c.id).where(episodes.c.id.in_(episodes_of(batch_id)), *which)
    return connection.scalars(own.order_by(episodes.c.id)).all()
