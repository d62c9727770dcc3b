"""One site's records, driven through the functions behind the API in a transaction that is rolled back.

There is no HTTP, no object and no commit, which is what makes thousands of runs affordable.
"""

import hashlib
from itertools import count

from flask import g
from sqlalchemy import insert, select, update

from retinaq.services.http.roles import Caller, Role
from retinaq.services.intake.batches import open_batch
from retinaq.services.intake.reception import Arrival, Reception
from retinaq.services.intake.schemas import NewBatch, PatientRow
from retinaq.services.intake.statements import Statements
from retinaq.services.worklist.episodes import EPISODES
from retinaq.services.worklist.review import NewReview, add_review, version_of
from retinaq.shared.database.access import users
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Status
from retinaq.shared.jobs import leases
from retinaq.shared.jobs.ticket import Ticket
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
        self.batch, _ = open_batch(connection, self.user, NewBatch(name="camp", site="North"))
        self.register = Register(connection, self.batch.site_id)
        self._reception, self._numbers = Reception(backend, self.batch), count()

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
