"""A picture that has no patient and proves to be no fundus. It is a rejected file, and no case."""

from sqlalchemy import Connection, delete, exists, or_, select, update

from retinaq.shared.assessment import Assessment
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import calls, findings, papers, referrals, reviews
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Status
from retinaq.shared.register import entries
from retinaq.shared.register.enrolment import Register, day_of


def follow_result(connection: Connection, job_id: int, episode_id: int | None, result: Assessment) -> int | None:
    """Returns the job's episode: none for a stray, and a new one for a former stray that is now a fundus."""
    is_stray = result.status is Status.REJECTED and not result.referable
    this_job = update(jobs).where(jobs.c.id == job_id)
    if episode_id is None and not is_stray:
        job = connection.execute(select(jobs, batches.c.site_id).join(batches).where(jobs.c.id == job_id)).one()
        episode_id = Register(connection, job.site_id).start_episode(None, day_of(job))
        connection.execute(this_job.values(episode_id=episode_id))
    elif episode_id and is_stray and _is_only_this(connection, episode_id, job_id):
        connection.execute(this_job.values(episode_id=None))
        connection.execute(delete(papers).where(papers.c.episode_id == episode_id))
        connection.execute(delete(episodes).where(episodes.c.id == episode_id))
        return None
    return episode_id


def _is_only_this(connection: Connection, episode_id: int, job_id: int) -> bool:
    more = or_(
        episodes.c.patient_id.is_not(None),
        exists().where(jobs.c.episode_id == episode_id, jobs.c.id != job_id),
        exists().where(findings.c.job_id == job_id),
        *(exists().where(table.c.episode_id == episode_id) for table in (reviews, referrals, calls)),
    )
    bare = connection.scalar(select(episodes.c.id).where(episodes.c.id == episode_id, ~more).with_for_update())
    return bare is not None and entries.release(connection, episode_id)
