"""How one camera is doing. Each figure is of its latest photographs, so it costs no more as the programme grows."""

from collections import Counter, defaultdict

from pydantic import BaseModel, Field
from sqlalchemy import Connection, case, exists, false, func, select

from retinaq.services.http.roles import Caller
from retinaq.shared.assessment import Assessment, Thresholds
from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.domain import Method, Status, Tier
from retinaq.shared.thresholds.drift import EARLIER, LATEST, Direction, drift
from retinaq.shared.thresholds.in_force import in_force, settings_of
from retinaq.shared.triage.reading import State

LATEST_PHOTOGRAPHS = 20_000
_MISSES_SHOWN = 20
_FOR_DRIFT = 2 * (LATEST + EARLIER)  # photographs
_SUMMED = ("photographs", "ungradable", "patients", "referred", "audited")


class Month(BaseModel):
    month: str = Field(description="Of the screening, such as 2025-03")
    photographs: int = 0
    ungradable: int = 0
    patients: int = 0
    referred: int = Field(0, description="By the model")
    audited: int = Field(0, description="Cleared by the model, and then read")
    missed: int = Field(0, description="Of those, referable to the reader")


class Outlook(BaseModel):
    model: str | None = Field(None, description="The version that graded it last")
    model_thresholds: Thresholds | None = None
    camera_thresholds: Thresholds | None = Field(None, description="Null while the model's own hold")
    fitted_for_another_model: bool = Field(False, description="It has thresholds, but only for an earlier model")
    drift: Direction | None = Field(None, description="How its latest patients score against those before")


class Figures(Outlook):
    months: list[Month] = Field(description="The latest first")
    missed_cases: list[int] = Field(description="The latest of those counted in `missed`, at the caller's sites")


def outlook_of(connection: Connection, camera_id: int) -> Outlook:
    latest = (
        select(*jobs.c["episode_id", "result_id"], *results.c["model", "severity"])
        .join_from(jobs, results, results.c.id == jobs.c.result_id)
        .where(jobs.c.camera_id == camera_id, results.c.status == Status.GRADED, results.c.method == Method.DEFAULT)
    )
    rows = connection.execute(latest.order_by(jobs.c.id.desc()).limit(_FOR_DRIFT)).all()
    if not rows:
        return Outlook()
    last = max(rows, key=lambda row: row.result_id)
    worse_eye: dict[int, float] = defaultdict(float)
    for row in rows:
        if row.model == last.model and row.episode_id:
            worse_eye[row.episode_id] = max(worse_eye[row.episode_id], row.severity or 0)
    stored = connection.execute(select(results.c.assessment).where(results.c.id == last.result_id)).scalar_one()
    settings = settings_of(current_profile(connection, camera_id))
    own = Assessment.model_validate_json(stored).model_thresholds
    now = own and in_force(settings, last.model, own)
    return Outlook(
        model=last.model,
        model_thresholds=own,
        camera_thresholds=None if now == own else now,
        fitted_for_another_model=bool(settings) and last.model not in settings,
        drift=drift(list(worse_eye.values())),
    )


def figures_of(connection: Connection, caller: Caller, camera_id: int) -> Figures:
    own = select(*jobs.c["episode_id", "result_id"]).where(jobs.c.camera_id == camera_id)
    latest = own.order_by(jobs.c.id.desc()).limit(LATEST_PHOTOGRAPHS).subquery()
    patients = (
        select(
            latest.c.episode_id,
            func.count().label("photographs"),
            func.count().filter(results.c.status == Status.UNGRADABLE).label("ungradable"),
            func.count().filter(results.c.referable).label("alarms"),
        )
        .join_from(latest, results, results.c.id == latest.c.result_id)
        .group_by(latest.c.episode_id)
        .subquery()
    )
    any_read = reviews.alias("any_read")
    read_as_cleared = exists().where(
        any_read.c.episode_id == episodes.c.id,
        any_read.c.tier.in_([Tier.AUDIT, Tier.CLEAR]),
        any_read.c.step == State.UNREAD.value,
        ~any_read.c.model_referable,
    )
    decided = (reviews.c.id == episodes.c.decision_id) & (episodes.c.state == State.REVIEWED.value)
    audited = case((reviews.c.id.is_(None), false()), else_=read_as_cleared)
    missed = case((reviews.c.referable & read_as_cleared, episodes.c.id)).label("missed_case")
    # A row for each day, and one more for each case that was missed.
    rows = connection.execute(
        select(
            *episodes.c["started_on", "site_id"],
            missed,
            func.sum(patients.c.photographs).label("photographs"),
            func.sum(patients.c.ungradable).label("ungradable"),
            func.count().label("patients"),
            func.count().filter(patients.c.alarms > 0).label("referred"),
            func.count().filter(audited).label("audited"),
        )
        .join_from(patients, episodes, episodes.c.id == patients.c.episode_id)
        .outerjoin(reviews, decided)
        .group_by(episodes.c.started_on, missed, episodes.c.site_id)
        .order_by(episodes.c.started_on.desc(), missed.desc())
    )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    missed_cases = []
    for row in rows:
        month = counts[row.started_on.isoformat()[:7]]
        month.update({name: int(getattr(row, name)) for name in _SUMMED}, missed=int(row.missed_case is not None))
        if row.missed_case and caller.may_see(row.site_id):
            missed_cases.append(row.missed_case)
    months = [Month(month=name, **month) for name, month in counts.items()]
    outlook = outlook_of(connection, camera_id)
    return Figures(**dict(outlook), months=months, missed_cases=missed_cases[:_MISSES_SHOWN])
