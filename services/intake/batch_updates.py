"""Giving a resumed batch a new pattern, or masks. Each touches all its files, so it is done in steps."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row, update

from retinaq.services.intake.batches import lock_batch
from retinaq.services.intake.lowered import report_lowered
from retinaq.services.intake.schemas import NewBatch
from retinaq.shared.database.batches import batches
from retinaq.shared.database.engine import Database
from retinaq.shared.jobs.backlog import regrade_batch
from retinaq.shared.refusal import Conflict
from retinaq.shared.register.corrections.mending import Mending
from retinaq.shared.register.corrections.pattern_groups import groups_to_read_again
from retinaq.shared.register.corrections.restating import read_names_again


def bring_up_to_date(database: Database, batch: Row[Any], new: NewBatch) -> None:
    if batch.withdrawn:
        return
    this = update(batches).where(batches.c.id == batch.id)
    if batch.former_pattern is not None:  # an earlier change was cut short
        _read_names_again(database, batch.id, batch.former_pattern, batch.pattern)
    if new.pattern and new.pattern != batch.pattern:
        former = batch.pattern or ""  # null means that no change is under way
        unchanged = this.where(
            batches.c.former_pattern.is_(None), batches.c.pattern.is_not_distinct_from(batch.pattern)
        )
        with database.write() as connection:
            lock_batch(connection, batch.id)
            if not connection.execute(unchanged.values(pattern=new.pattern, former_pattern=former)).rowcount:
                raise Conflict("Someone else is changing this batch's pattern. Try again.")
        _read_names_again(database, batch.id, former, new.pattern)
    if new.masks and not batch.keep_masks:
        with database.write() as connection:
            connection.execute(this.values(keep_masks=True))
        regrade_batch(database, batch.id)


def _read_names_again(database: Database, batch_id: int, former: str, pattern: str) -> None:
    def step(connection: Connection, groups: Sequence[list[int]]) -> None:
        batch, register = lock_batch(connection, batch_id)
        if (batch.former_pattern, batch.pattern) != (former, pattern):  # the sender asked twice, and the other is done
            return
        mending = Mending(register)
        read_names_again(mending, list(chain(*groups)), former or None)
        report_lowered(connection, batch, mending.finish())

    with database.read() as connection:
        groups = groups_to_read_again(connection, batch_id, former or None)
    database.in_steps(groups, step)
    with database.write() as connection:
        finished = update(batches).where(batches.c.id == batch_id, batches.c.pattern == pattern)
        connection.execute(finished.values(former_pattern=None))
