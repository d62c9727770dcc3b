"""Taking a batch's patients from one site's register to another's."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, or_, select, update

from retinaq.shared.database import register as tables
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.register import entries
from retinaq.shared.register.corrections.mending import Lowered, Mending
from retinaq.shared.register.corrections.photographs import details_of, find_jobs
from retinaq.shared.register.details import PARTICULARS, Details, Identity
from retinaq.shared.register.enrolment import Register

_ENTRIES = tables.entries.c


def move_episodes(connection: Connection, batch_id: int, episode_ids: list[int], site_id: int) -> list[Lowered]:
    """Each patient joins whoever has their ID at the site, as if the batch had been sent there.

    An episode that is only this batch's goes whole, with its readings, referrals and calls. One that it shares with
    another batch is the old site's own patient's: this batch's photographs leave it, with their findings and rows.
    """
    astray = (
        select(episodes).where(episodes.c.id.in_(episode_ids), episodes.c.site_id != site_id).order_by(episodes.c.id)
    )
    site_ids = sorted({site_id, *(episode.site_id for episode in connection.execute(astray))})
    mendings = {one: Mending(Register(connection, one)) for one in site_ids}
    arriving = mendings[site_id]
    for episode in connection.execute(astray).all():
        person = _person(connection, batch_id, episode)
        owner = arriving.register.patient(person)
        if _has_other_batches(connection, batch_id, episodes.c.id == episode.id):
            target = arriving.register.join_episode(owner, episode.started_on)
            target = target or arriving.register.start_episode(owner, episode.started_on)
            for job in find_jobs(connection, jobs.c.episode_id == episode.id, jobs.c.batch_id == batch_id):
                arriving.place(job, Identity.load(job.identity), target)
            entries.move(connection, episode.id, target, _ENTRIES.batch_id == batch_id)
            arriving.touch([episode.id, target])
        else:
            connection.execute(
                update(episodes).where(episodes.c.id == episode.id).values(site_id=site_id, patient_id=None)
            )
            arriving.hand_over(episode.id, owner, episode.started_on)
            mendings[episode.site_id].mistake(episode.patient_id)
    return [lowered for mending in mendings.values() for lowered in mending.finish()]


def _person(connection: Connection, batch_id: int, episode: Row[Any]) -> Details:
    """Who the batch says this is. A record that other batches have filled may be of someone else with the same ID."""
    record = connection.execute(select(patients).where(patients.c.id == episode.patient_id)).first()
    if record is None:
        return Details()
    if not _has_other_batches(connection, batch_id, episodes.c.patient_id == record.id):
        return Details(patient=record.identifier, **{name: getattr(record, name) for name in (*PARTICULARS, "folder")})
    rows = entries.find(connection, _ENTRIES.episode_id == episode.id, _ENTRIES.batch_id == batch_id)
    photographs = find_jobs(connection, jobs.c.episode_id == episode.id, jobs.c.batch_id == batch_id)
    sources = [*(row.details for row in rows), *map(details_of, photographs)]
    said = {name: value for source in sources for name, value in source.said(*PARTICULARS).items()}
    return Details(patient=record.identifier, **said)


def _has_other_batches(connection: Connection, batch_id: int, which: ColumnElement[bool]) -> bool:
    others = (
        exists().where(table.c.episode_id == episodes.c.id, table.c.batch_id != batch_id)
        for table in (jobs, tables.entries)
    )
    return connection.scalar(select(episodes.c.id).where(which, or_(*others)).limit(1)) is not None
