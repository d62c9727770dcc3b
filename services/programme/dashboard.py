"""The figures by which a programme watches itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import (
    CTE,
    ColumnElement,
    CompoundSelect,
    Connection,
    ScalarSelect,
    String,
    case,
    false,
    func,
    literal,
    select,
    type_coerce,
    union_all,
)

from retinaq.services.http.roles import Caller
from retinaq.services.programme.referral_figures import Pathway, referral_figures
from retinaq.services.worklist.episodes import SITE_NAME, Scope
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, sites
from retinaq.shared.domain import Grade, Status, Tier
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.reading import Action, Outcome
from retinaq.shared.triage.tiers import RANKS

type _Conditions = Sequence[ColumnElement[bool]]
type _Among = Callable[[ColumnElement[Any]], _Conditions]


class Quality(BaseModel):
    site: str
    camera: str | None
    photographs: int = Field(description="Graded or ungradable")
    ungradable: int


class Backlog(BaseModel):
    waiting: int = 0
    overdue: int = 0
    oldest: datetime | None = None


class TimeToReview(BaseModel):
    """From joining the worklist to the first read."""

    read: int
    late: int
    median_hours: float
    ninetieth_percentile_hours: float


class Agreement(BaseModel):
    """Between the model and the standing decisions."""

    eyes: list[list[int]] = Field(description="Eyes that both graded, by the clinician's grade and then the model's")
    kappa: float | None = Field(description="Quadratically weighted; null until the grades vary")
    both_refer: int
    only_clinician_refers: int
    only_model_refers: int
    neither_refers: int


class Dashboard(BaseModel):
    screenings: int
    grades: list[int] = Field(description="Screenings by the worse eye's grade, the clinician's where there is one")
    without_grade: int
    quality: list[Quality]
    backlog: dict[Tier, Backlog]
    time_to_review: dict[Tier, TimeToReview]
    agreement: Agreement
    referrals: dict[Outcome, int] = Field(description="Each screening's referral, and all that were withdrawn")
    pathways: dict[Action, Pathway] = Field(description="How far each kind of referral has got")


def dashboard(connection: Connection, caller: Caller, scope: Scope) -> Dashboard:
    within = scope.conditions(caller)
    each_grade = (_count(episodes.c.grade == grade, *within) for grade in (*map(int, Grade), None))
    *grades, without_grade = connection.execute(select(*each_grade)).one()
    among = _among(connection, scope)
    own_sites = [] if caller.all_sites and not scope.site else Scope(site=scope.site).conditions(caller)
    outcomes, pathways = referral_figures(connection, within)
    return Dashboard(
        screenings=sum(grades) + without_grade,
        grades=grades,
        without_grade=without_grade,
        quality=_quality(connection, caller, scope, among),
        backlog=_backlog(connection, within),
        time_to_review=_time_to_review(connection, own_sites, among),
        agreement=_agreement(connection, within),
        referrals=outcomes,
        pathways=pathways,
    )


def _count(*which: ColumnElement[bool]) -> ScalarSelect[int]:
    """To count a stretch of an index takes a third as long as to group it."""
    return select(func.count()).select_from(episodes).where(*which).scalar_subquery()


def _among(connection: Connection, scope: Scope) -> _Among:
    """Gives the conditions under which an episode's id is in the scope, whatever its site.

    A list of a year's ids is slow to make and to search. They lie nearly in one run, so the gaps are listed instead.
    """
    which = scope.apart_from_sites()
    if not which:
        return lambda _: []
    chosen = select(episodes.c.id).where(*which)
    ids = chosen.subquery().c.id
    count, first, last = connection.execute(select(func.count(), func.min(ids), func.max(ids))).one()
    if not count:
        return lambda _: [false()]
    by_days_alone, fill_half_their_run = not (scope.batch or scope.case), 2 * count >= last - first
    if not (by_days_alone and fill_half_their_run):
        return lambda episode_id: [episode_id.between(first, last), (episode_id + 0).in_(chosen)]
    gaps = _on_other_days(scope, first, last)
    if connection.execute(gaps.limit(1)).first() is None:
        return lambda episode_id: [episode_id.between(first, last)]
    return lambda episode_id: [episode_id.between(first, last), episode_id.not_in(gaps)]


def _on_other_days(scope: Scope, first: int, last: int) -> CompoundSelect[int]:
    """The ids from `first` to `last` of episodes that started before or after the scope's days."""
    in_run = select(episodes.c.id).where((episodes.c.id + 0).between(first, last))
    return union_all(
        in_run.where(episodes.c.started_on < (scope.since or date.min)),
        in_run.where(episodes.c.started_on > (scope.until or date.max)),
    )


def _quality(connection: Connection, caller: Caller, scope: Scope, among: _Among) -> list[Quality]:
    """Counted by batch and camera, each of which is a stretch of an index."""
    used = _cameras_of_batches(caller, scope)
    in_scope = among(jobs.c.episode_id) or [jobs.c.episode_id > 0]

    def total(status: Status) -> ColumnElement[int]:
        counting = select(func.count()).where(jobs.c.batch_id == used.c.id, jobs.c.status == status, *in_scope)
        unnamed, named = counting.where(jobs.c.camera.is_(None)), counting.where(jobs.c.camera == used.c.camera)
        return func.sum(case((used.c.camera.is_(None), unnamed.scalar_subquery()), else_=named.scalar_subquery()))

    groups = used.c["site_id", "camera"]
    totals = select(*groups, total(Status.GRADED).label("graded"), total(Status.UNGRADABLE).label("ungradable"))
    counts = totals.group_by(*groups).subquery()
    found = [
        Quality(site=row.site, camera=row.camera, photographs=row.graded + row.ungradable, ungradable=row.ungradable)
        for row in connection.execute(
            select(counts, SITE_NAME.label("site")).join(sites, sites.c.id == counts.c.site_id)
        )
        if row.graded or row.ungradable
    ]
    return sorted(found, key=lambda q: (-q.ungradable / q.photographs, q.site, q.camera or ""))


def _cameras_of_batches(caller: Caller, scope: Scope) -> CTE:
    """Each batch's `id` and `site_id`, with each `camera` in turn. The last is null, for the files that name none."""
    first = select(*batches.c["id", "site_id"], _next_camera(batches.c.id).label("camera"))
    first = first.where(caller.site_filter(batches.c.site_id), batches.c.site_id == (scope.site or batches.c.site_id))
    used = first.cte(recursive=True)
    following = _next_camera(used.c.id, jobs.c.camera > used.c.camera)
    return used.union_all(select(*used.c["id", "site_id"], following).where(used.c.camera.is_not(None)))


def _next_camera(batch_id: ColumnElement[int], *after: ColumnElement[bool]) -> ScalarSelect[str]:
    return select(func.min(jobs.c.camera)).where(jobs.c.batch_id == batch_id, *after).scalar_subquery()


def _backlog(connection: Connection, within: _Conditions) -> dict[Tier, Backlog]:
    rules, found = load_rules(connection), {}
    for tier in Tier:
        allowed, figures = rules.time_to_read(tier), []
        for rank in RANKS[tier]:
            own = (episodes.c.rank == rank, *within)
            late = _count(*own, episodes.c.waiting_since < now() - allowed) if allowed else literal(0)
            oldest = select(func.min(episodes.c.waiting_since)).where(*own).scalar_subquery()
            figures.append(connection.execute(select(_count(*own), late, oldest)).one())
        waiting, overdue, since = zip(*figures, strict=True)
        found[tier] = Backlog(waiting=sum(waiting), overdue=sum(overdue), oldest=min(filter(None, since), default=None))
    return found


def _time_to_review(connection: Connection, own_sites: _Conditions, among: _Among) -> dict[Tier, TimeToReview]:
    firsts = select(func.min(reviews.c.id)).where(*among(reviews.c.episode_id)).group_by(reviews.c.episode_id)
    if own_sites:
        firsts = firsts.join(episodes, episodes.c.id == reviews.c.episode_id + 0).where(*own_sites)
    first_reads = select(type_coerce(reviews.c.tier, String), *reviews.c["waited_hours", "late"])
    hours, late = defaultdict(list), defaultdict[str, int](int)
    for tier, waited, was_late in connection.execute(first_reads.where(reviews.c.id.in_(firsts))).all():
        hours[tier].append(waited)
        late[tier] += was_late
    return {
        tier: TimeToReview(
            read=len(hours[tier]),
            late=late[tier],
            median_hours=float(np.median(hours[tier])),
            ninetieth_percentile_hours=float(np.percentile(hours[tier], 90)),
        )
        for tier in Tier
        if hours[tier]
    }


def _agreement(connection: Connection, within: _Conditions) -> Agreement:
    compared = reviews.c[
        "left_grade", "model_left_grade", "right_grade", "model_right_grade", "referable", "model_referable"
    ]
    decisions = select(*compared, func.count().filter(*within).label("cases"))
    decisions = decisions.join(episodes, episodes.c.decision_id == reviews.c.id).where(episodes.c.decision_id > 0)
    eyes, patients = np.zeros((len(Grade), len(Grade)), int), Counter[tuple[bool, bool]]()
    for left, model_left, right, model_right, *refer, cases in connection.execute(decisions.group_by(*compared)):
        patients[refer[0], refer[1]] += cases
        for pair in ((left, model_left), (right, model_right)):
            if None not in pair:
                eyes[pair] += cases
    weights = np.subtract.outer(range(len(Grade)), range(len(Grade))) ** 2
    by_chance = (weights * np.outer(eyes.sum(axis=1), eyes.sum(axis=0))).sum()
    return Agreement(
        eyes=eyes.tolist(),
        kappa=float(1 - (weights * eyes).sum() * eyes.sum() / by_chance) if by_chance else None,
        both_refer=patients[True, True],
        only_clinician_refers=patients[True, False],
        only_model_refers=patients[False, True],
        neither_refers=patients[False, False],
    )
