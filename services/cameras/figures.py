"""How one camera is doing. Each figure is of its latest photographs, so it costs no more as the programme grows."""

from collections import defaultdict

from pydantic import BaseModel, Field
from sqlalchemy import Connection, exists, func, select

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
    rows = connection.execute(
        select(
            patients,
            *episodes.c["site_id", "started_on"],
            reviews.c.referable,
            read_as_cleared.label("read_as_cleared"),
        )
        .join_from(patients, episodes, episodes.c.id == patients.c.episode_id)
        .outerjoin(reviews, decided)
        .order_by(episodes.c.started_on.desc(), episodes.c.id.desc())
    )
    months: dict[str, Month] = {}
    missed_cases = []
    for row in rows:
        name = row.started_on.isoformat()[:7]
        month = months.get(name) or months.setdefault(name, Month(month=name))
        month.photographs += row.photographs
        month.ungradable += row.ungradable
        month.patients += 1
        month.referred += row.alarms > 0
        if row.read_as_cleared and row.referable is not None:
            month.audited += 1
            month.missed += row.referable
            missed_cases += [row.episode_id] * (row.referable and caller.may_see(row.site_id))
    outlook = outlook_of(connection, camera_id)
    return Figures(**dict(outlook), months=list(months.values()), missed_cases=missed_cases[:_MISSES_SHOWN])
