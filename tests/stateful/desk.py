"""One site's records, driven through the functions behind the API in a transaction that is rolled back.

There is no HTTP, no object and no commit, which is what makes thousands of runs affordable.
"""

import hashlib
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from flask import g
from sqlalchemy import insert, select, update

from retinaq.services.http.roles import Caller, Role
from retinaq.services.intake.batches import find_batch, open_batch
from retinaq.services.intake.doubts import episodes_of
from retinaq.services.intake.reception import Arrival, Reception
from retinaq.services.intake.schemas import NewBatch, PatientRow
from retinaq.services.intake.statements import Statements
from retinaq.services.worklist.episodes import EPISODES
from retinaq.services.worklist.review import NewReview, add_review, version_of
from retinaq.shared.database.access import users
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Status
from retinaq.shared.jobs import leases
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.register.batch_moving import move_episodes
from retinaq.shared.register.details import Details
from retinaq.shared.register.enrolment import Register
from retinaq.shared.triage.episode import PHOTOGRAPHS, load_facts, save_rules
from retinaq.shared.triage.programme import Rules

_TAKE = update(jobs).values(status=Status.RUNNING, claimed=True, attempt=jobs.c.attempt + 1).returning(jobs)
_EPISODES = EPISODES.order_by(episodes.c.id)
_JOBS = PHOTOGRAPHS.add_columns(*jobs.c["path", "sha256"])


class Desk:
    def __init__(self, backend, connection):
        self.connection = connection
        self.readers = [self._user(name) for name in ("asha", "ravi", "lena")]
        self.user = g.caller = self.readers[0]
        self._backend, self._numbers = backend, count()
        self.open_batch("North")

    def open_batch(self, site):
        """Whatever is sent from now on goes into it."""
        self._use(open_batch(self.connection, self.user, NewBatch(name="camp", site=site))[0].id)

    def _use(self, batch_id):
        self.batch = find_batch(self.connection, self.user, batch_id)
        self.register, self._reception = (
            Register(self.connection, self.batch.site_id),
            Reception(self._backend, self.batch),
        )

    def move_batches_here(self):
        """Bring every other batch to this one's site, and go on with the first."""
        site_id, others = self.batch.site_id, self.rows(batches, batches.c.id != self.batch.id)
        for batch in others:
            self.connection.execute(update(batches).where(batches.c.id == batch.id).values(site_id=site_id))
            own = self.connection.scalars(select(episodes.c.id).where(episodes.c.id.in_(episodes_of(batch.id)))).all()
            move_episodes(self.connection, batch.id, own, site_id)
        self._use(others[0].id)

    @contextmanager
    def as_a_laptop(self):
        self.connection.execute(update(batches).values(from_laptop=True))
        self._use(self.batch.id)
        g.caller = replace(self.user, roles=frozenset([Role.UPLOADER]))
        yield
        g.caller = self.user

    def _user(self, name):
        new = insert(users).values(username=name, name=name, password_hash="", roles=[]).returning(users.c.id)
        roles = frozenset([Role.CLINICIAN, Role.COORDINATOR])
        return Caller(self.connection.scalar(new), name, name, roles, True, frozenset(), 1)

    def set_rules(self, **rules):
        save_rules(self.connection, Rules(**rules))

    def episodes(self):
        return {row.id: row for row in self.connection.execute(_EPISODES)}

    def jobs(self):
        return {row.id: row for row in self.connection.execute(_JOBS)}

    def upload(self, **details):
        name = f"picture {next(self._numbers)}"
        key = hashlib.sha256(name.encode()).hexdigest()
        held, _ = self._reception._record(self.connection, [Arrival(name, key, 1, Details(**details), key)], False)
        return held[name, key].id

    def send_manifest(self, rows):
        """`rows` are pairs of a job and what its row says."""
        arrivals = [Arrival(job.path, job.sha256, 1, Details(**details)) for job, details in rows]
        self._reception._record(self.connection, arrivals, False)

    def send_row(self, **details):
        statements = Statements(self.register, self.batch)
        statements.of_patients([PatientRow(details=Details(**details))])
        statements.close()

    def grade(self, job_id, assessment):
        taken = self.connection.execute(_TAKE.where(jobs.c.id == job_id)).one()
        assert leases.finish(self.connection, Ticket(job_id, taken.attempt, taken.stage), assessment, None)

    def read(self, reader, episode, **fields):
        version = version_of(episode, load_facts(self.connection, episode).photographs)
        return add_review(self.connection, reader, episode.id, NewReview(version=version, **fields))

    def rows(self, table, *which):
        return self.connection.execute(select(table).where(*which).order_by(table.c.id)).all()
