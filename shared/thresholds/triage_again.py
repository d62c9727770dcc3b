"""After a threshold was lowered: raising the alarms that unread photographs' stored scores now reach."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, exists, insert, select, update

from retinaq.shared.assessment import Assessment, Thresholds
from retinaq.shared.cameras.profiles import Profile, current_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.calibrations import calibrations
from retinaq.shared.database.cameras import camera_profiles, cameras
from retinaq.shared.database.engine import Database
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import SUMMARY_FIELDS, results
from retinaq.shared.domain import Status
from retinaq.shared.jobs.backlog import retriage_all
from retinaq.shared.thresholds.applying import is_adjustable, under
from retinaq.shared.thresholds.in_force import settings_of
from retinaq.shared.thresholds.report import Proposal
from retinaq.shared.triage.reading import State

_PAGE = 2000
type _Raised = tuple[Row[*tuple[Any, ...]], Assessment]

_later = episodes.alias("later")
_SCREENED_SINCE = exists().where(
    _later.c.patient_id == episodes.c.patient_id,
    _later.c.started_on > episodes.c.started_on,
    _later.c.state == State.REVIEWED.value,
)
_UNREAD = (
    select(*jobs.c["id", "result_id"], *results.c["assessment", "pictures_key", "profile_id"])
    .add_columns(camera_profiles.c.marks_key)
    .select_from(jobs.join(results, results.c.id == jobs.c.result_id).join(episodes))
    .outerjoin(camera_profiles, camera_profiles.c.id == results.c.profile_id)
    .where(episodes.c.state != State.REVIEWED.value, ~results.c.flagged, ~_SCREENED_SINCE)
    .order_by(jobs.c.id)
    .limit(_PAGE)
)


def triage_again(database: Database, calibration_id: int) -> None:
    """Do what a change owes. It is safe to repeat, and for two to do at once."""
    this = calibrations.c.id == calibration_id
    with database.read() as connection:
        change = connection.execute(select(calibrations, cameras.c.merged_into).join(cameras).where(this)).one()
        if not change.owes_triage:
            return
        camera_id = change.merged_into or change.camera_id
        profile = current_profile(connection, camera_id)
        merged = connection.scalars(select(cameras.c.id).where(cameras.c.merged_into == camera_id)).all()
    setting = settings_of(profile).get(change.model)
    thresholds = setting.camera if setting else Proposal.model_validate(change.proposal).model_thresholds
    assert thresholds is not None
    own = jobs.c.camera_id.in_([camera_id, *merged])  # a merge hands its photographs over in steps
    unread, last_job = _UNREAD.where(own, results.c.model == change.model), 0
    while True:
        with database.read() as connection:
            page = connection.execute(unread.where(jobs.c.id > last_job)).all()
        if not page:
            break
        raised = [(row, new) for row in page if (new := _raised(row.assessment, thresholds))]
        database.in_steps(raised, partial(_store, calibration_id=calibration_id, profile=profile))
        last_job = page[-1].id
    with database.write() as connection:  # an undo meanwhile owes a triage of its own
        unchanged = calibrations.c.undone_at.is_not_distinct_from(change.undone_at)
        connection.execute(update(calibrations).where(this, unchanged).values(owes_triage=False))


def _raised(stored: str, thresholds: Thresholds) -> Assessment | None:
    """One threshold may have risen as the other fell, so the result keeps any lower one that it had."""
    old = Assessment.model_validate_json(stored)
    if not is_adjustable(old):
        return None
    new = under(thresholds.lowest_with(old.camera_thresholds or old.model_thresholds or thresholds), old)
    return new if new.flagged > old.flagged or new.referable > old.referable else None


def _store(connection: Connection, raised: Sequence[_Raised], calibration_id: int, profile: Profile | None) -> None:
    """Each gets a further result, with the same pictures. One that a worker holds meets the new thresholds there."""
    episode_ids = set()
    for row, assessment in raised:
        untouched = (jobs.c.id == row.id, jobs.c.result_id == row.result_id, jobs.c.status != Status.RUNNING)
        taking = update(jobs).where(*untouched).values(attempt=jobs.c.attempt + 1)
        job = connection.execute(taking.returning(*jobs.c["attempt", "episode_id"])).first()
        if job is None:
            continue
        profile_id = row.profile_id
        if profile and profile.marks_key == row.marks_key:  # else it must go on naming the marks that it had
            profile_id, assessment = profile.id, assessment.model_copy(update={"camera_profile": profile.name})
        result = {name: getattr(assessment, name) for name in SUMMARY_FIELDS} | {
            "job_id": row.id,
            "attempt": job.attempt,
            "pictures_key": row.pictures_key,
            "profile_id": profile_id,
            "assessment": assessment.model_dump_json(),
        }
        result_id = connection.scalar(insert(results).returning(results.c.id), result)
        connection.execute(update(jobs).where(jobs.c.id == row.id).values(result_id=result_id))
        episode_ids.add(job.episode_id)
    tiers = select(*episodes.c["id", "tier"]).where(episodes.c.id.in_(episode_ids))
    before = set(connection.execute(tiers))
    retriage_all(connection, episode_ids)
    if moved := len(before - set(connection.execute(tiers))):
        counting = update(calibrations).values(raised_patients=calibrations.c.raised_patients + moved)
        connection.execute(counting.where(calibrations.c.id == calibration_id))
