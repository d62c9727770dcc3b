"""What an erasure leaves, so that a laptop cannot send the patient again: keyed digests, from which nothing is read."""

import hmac
import json
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, exists, insert, select

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.laptops import erased_marks
from retinaq.shared.database.register import entries, episodes
from retinaq.shared.register.details import Details, name_words
from retinaq.shared.triage.episode import programme_key


class Marks:
    def __init__(self, connection: Connection) -> None:
        """It needs a transaction that may write."""
        self._connection = connection
        self._key = programme_key(connection).encode()

    @staticmethod
    def exist(connection: Connection) -> bool:
        return bool(connection.scalar(select(exists().select_from(erased_marks))))

    def add_file(self, job: Row[Any]) -> None:
        self._connection.execute(insert(erased_marks), {"digest": self.of_file(job.batch_id, job.path, job.sha256)})

    def add_patient(self, record: Row[Any]) -> None:
        """Their ID at their site, and any other under which a batch listed them with no photograph."""
        listed = select(*entries.c["batch_id", "identifier"]).join(episodes)
        listed = listed.where(episodes.c.patient_id == record.id, entries.c.identifier != record.identifier)
        listed = listed.where(~exists().where(jobs.c.episode_id == episodes.c.id))
        digests = {self._digest("row", *row) for row in self._connection.execute(listed)}
        for digest in (self._digest("patient", record.site_id, record.identifier), *digests):
            self._connection.execute(
                insert(erased_marks), {"digest": digest, "name_digest": self._of_name(record.name)}
            )

    def of_file(self, batch_id: int, path: str, sha256: str) -> str:
        return self._digest("file", batch_id, path, sha256)

    def has_file(self, batch_id: int, path: str, sha256: str) -> bool:
        marked = erased_marks.c.digest == self.of_file(batch_id, path, sha256)
        return bool(self._connection.scalar(select(exists().where(marked))))

    def patient_erased_at(self, site_id: int, batch_id: int, person: Details) -> datetime | None:
        """When someone with this ID, and no other name, was last erased."""
        digests = (self._digest("patient", site_id, person.patient), self._digest("row", batch_id, person.patient))
        marks = self._connection.execute(select(erased_marks).where(erased_marks.c.digest.in_(digests)))
        name = self._of_name(person.name)
        return max((mark.erased_at for mark in marks if not name or mark.name_digest in (None, name)), default=None)

    def _of_name(self, name: str | None) -> str | None:
        return self._digest("name", *name_words(name))[:4] if name else None  # too short to confirm a guess

    def _digest(self, *parts: object) -> str:
        return hmac.digest(self._key, json.dumps(parts).encode(), "sha256").hex()
