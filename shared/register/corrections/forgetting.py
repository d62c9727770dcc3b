"""What corrections leave of a patient outside their own rows, which an erasure must take too."""

import json
from typing import Any

from sqlalchemy import Connection, Row, or_, update

from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.register.corrections import undoing
from retinaq.shared.register.corrections.photographs import find_jobs
from retinaq.shared.register.details import Details, Identity
from retinaq.shared.register.file_names import NamePattern


def forget_patient(connection: Connection, record: Row[Any]) -> None:
    """Remove what manifests and files said of them from photographs that have since become other people's."""
    undoing.forget_all(connection)
    traces = [json.dumps(text, ensure_ascii=False) for text in (record.identifier, record.name, record.phone) if text]
    mentioning = or_(*(jobs.c.identity.contains(trace, autoescape=True) for trace in traces))
    for job in find_jobs(connection, batches.c.site_id == record.site_id, mentioning):
        identity = Identity.load(job.identity)
        if job.identifier == record.identifier or record.identifier in identity.former_ids:
            continue  # another person, who has or had the same ID
        given = identity.as_given(NamePattern(job.pattern).read(job.path)).patient
        sources = {"stated": identity.stated, "embedded": identity.embedded}
        scrubbed = {
            name: Details(**source.said("eye", "captured_on"))
            for name, source in sources.items()
            if (source.patient or given) == record.identifier
        }
        connection.execute(update(jobs).where(jobs.c.id == job.id).values(identity=identity.changed(**scrubbed).dump()))
