"""The DICOM studies that an episode's photographs came from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from retinaq.shared.database.batches import jobs
from retinaq.shared.register.details import Identity


@dataclass(frozen=True)
class CaseStudy:
    uid: str
    accession: str | None
    job_id: int
    """Its first photograph."""


def studies_by_episode(connection: Connection, episodes: Sequence[Row[Any]]) -> dict[int, list[CaseStudy]]:
    """For rows of `EPISODES`. A study under another patient ID is left out: in the PACS it may be someone else's."""
    owners = {episode.id: episode.patient for episode in episodes if episode.patient}
    kept = select(*jobs.c["id", "episode_id", "study_uid", "accession", "identity"]).where(
        jobs.c.episode_id.in_(owners), jobs.c.study_uid.is_not(None), jobs.c.original_key.is_not(None)
    )
    found: dict[int, list[CaseStudy]] = defaultdict(list)
    for job in connection.execute(kept.order_by(jobs.c.id)):
        is_new = all(study.uid != job.study_uid for study in found[job.episode_id])
        if is_new and Identity.load(job.identity).embedded.patient == owners[job.episode_id]:
            found[job.episode_id].append(CaseStudy(job.study_uid, job.accession, job.id))
    return found
