"""Making and ending jobs without HTTP or workers."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import insert, select, update

from retinaq.shared.assessment import Assessment
from retinaq.shared.cameras.shots import Shot
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import sites
from retinaq.shared.domain import Grade, Status
from retinaq.shared.jobs import leases
from retinaq.shared.jobs.backlog import NewJob, add_jobs
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.runtime.store import bundle, pictures_key

HEALTHY = Assessment(status=Status.GRADED, grade=Grade.NO_DR, dme=0, severity=0, macula_visible=True)
LEASE = timedelta(seconds=10)


def write(backend, change, *arguments, **keywords):
    with backend.database.write() as connection:
        return change(connection, *arguments, **keywords)


def admit(backend, window=100):
    return write(backend, leases.Admission(LEASE).admit, window)


def add_row(backend, table, **values):
    with backend.database.write() as connection:
        return connection.scalar(insert(table).values(values).returning(table.c.id))


def new_batch(backend, site_id=None):
    return add_row(backend, batches, name="camp", site_id=site_id or add_row(backend, sites))


def new_jobs(backend, batch_id, contents, *, alone=False, **columns):
    """Store each of `contents` as an original, and return the ids of their jobs."""
    files = [
        NewJob(
            secrets.token_hex(4),
            hashlib.sha256(data).hexdigest(),
            len(data),
            backend.store.put_original(data),
            **columns,
        )
        for data in contents
    ]
    with backend.database.write() as connection:
        ids = [job.id for job in add_jobs(connection, batch_id, files, alone=alone)]
    backend.broker.wake()
    return ids


def rows(backend, table, *where):
    with backend.database.read() as connection:
        return connection.execute(select(table).where(*where).order_by(table.c.id)).all()


def job(backend, job_id):
    return rows(backend, jobs, jobs.c.id == job_id)[0]


def finish_job(backend, job_id, assessment=HEALTHY, pictures=None, **shot):
    """End a job as a worker would."""
    with backend.database.write() as connection:
        taking = update(jobs).where(jobs.c.id == job_id)
        taking = taking.values(status=Status.RUNNING, claimed=True, attempt=jobs.c.attempt + 1)
        taken = connection.execute(taking.returning(jobs)).one()
        key = pictures_key(taken.original_key, taken.attempt) if pictures else None
        if key:
            backend.store.put(key, bundle(pictures))
        assert leases.finish(connection, Ticket(job_id, taken.attempt, taken.stage), assessment, key, Shot(**shot))
