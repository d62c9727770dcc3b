"""The figures by which a programme watches itself."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, exists, func, select

from retinaq.services.http.roles import Caller
from retinaq.services.programme.referral_figures import Pathway, referral_figures
from retinaq.services.worklist.episodes import SITE_NAME, Scope
from retinaq.services.worklist.listing import TIER_OF_RANK
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, sites
from retinaq.shared.domain import Grade, Status, Tier
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.reading import Action, Outcome
from retinaq.shared.triage.tiers import RANKS, REVIEWED_RANK

_Conditions = Sequence[ColumnElement[bool]]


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
    # As a WHERE, a range of days would take the planner off the index that holds all that is counted.
    by_grade = select(episodes.c.grade, func.count().filter(*within)).group_by(episodes.c.grade)
    grades = Counter(dict(connection.execute(by_grade).all()))
    outcomes, pathways = referral_figures(connection, within)
    return Dashboard(
        screenings=grades.total(),
        grades=[grades[grade] for grade in Grade],
        without_grade=grades[None],
        quality=_quality(connection, caller, scope),
        backlog=_backlog(connection, within),
        time_to_review=_time_to_review(connection, [] if scope == Scope() and caller.all_sites else within),
        agreement=_agreement(connection, within),
        referrals=outcomes,
        pathways=pathways,
    )


def _quality(connection: Connection, caller: Caller, scope: Scope) -> list[Quality]:
    """Counted by batch, in the order of an index. Sorting every photograph by site would take several times as long."""
    groups = jobs.c["batch_id", "camera", "status"]
    by_batch = select(*groups, func.count(jobs.c.episode_id).label("photographs")).group_by(*groups)
    if scope.since or scope.until or scope.batch or scope.case:
        by_batch = by_batch.where((jobs.c.episode_id + 0).in_(select(episodes.c.id).where(*scope.conditions(caller))))
    if scope.site or not caller.all_sites:
        theirs = select(batches.c.id).where(caller.site_filter(batches.c.site_id))
        by_batch = by_batch.where(
            jobs.c.batch_id.in_(theirs.where(batches.c.site_id == (scope.site or batches.c.site_id)))
        )
    counts = by_batch.subquery()
    named = select(counts, batches.c.site_id, SITE_NAME.label("site")).select_from(
        counts.join(batches, batches.c.id == counts.c.batch_id).join(sites)
    )
    found: dict[tuple[int, str | None], Quality] = {}
    for row in connection.execute(named.where(counts.c.photographs > 0)):
        if row.status in (Status.GRADED, Status.UNGRADABLE):
            nothing_yet = Quality(site=row.site, camera=row.camera, photographs=0, ungradable=0)
            quality = found.setdefault((row.site_id, row.camera), nothing_yet)
            quality.photographs += row.photographs
            quality.ungradable += row.photographs * (row.status is Status.UNGRADABLE)
    return sorted(found.values(), key=lambda q: (-q.ungradable / q.photographs, q.site, q.camera or ""))


def _backlog(connection: Connection, within: _Conditions) -> dict[Tier, Backlog]:
    by_rank = select(episodes.c.rank, func.count()).where(*within).group_by(episodes.c.rank)
    rules, overdue = load_rules(connection), dict[int, int]()
    for tier in Tier:  # one at a time, each is a stretch of the worklist's index
        if allowed := rules.time_to_read(tier):
            late = by_rank.where(episodes.c.rank.in_(RANKS[tier]), episodes.c.waiting_since < now() - allowed)
            overdue.update(connection.execute(late).all())
    unread = by_rank.add_columns(func.min(episodes.c.waiting_since)).where(episodes.c.rank < REVIEWED_RANK)
    found = {tier: Backlog() for tier in Tier}
    for rank, waiting, oldest in connection.execute(unread):
        backlog = found[TIER_OF_RANK[rank]]
        backlog.waiting += waiting
        backlog.overdue += overdue.get(rank, 0)
        backlog.oldest = min(oldest, backlog.oldest or oldest)
    return found


def _time_to_review(connection: Connection, within: _Conditions) -> dict[Tier, TimeToReview]:
    first_reads = select(*reviews.c["tier", "waited_hours", "late"])
    earlier = reviews.alias("earlier")
    read_before = exists().where(earlier.c.episode_id == reviews.c.episode_id, earlier.c.id < reviews.c.id)
    hours, late = defaultdict(list), Counter[Tier]()
    if within:
        first_reads = first_reads.join(episodes).where(*within)
    for tier, waited, was_late in connection.execute(first_reads.where(~read_before)).all():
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
    for row in connection.execute(decisions.group_by(*compared)):
        patients[row.referable, row.model_referable] += row.cases
        for pair in ((row.left_grade, row.model_left_grade), (row.right_grade, row.model_right_grade)):
            if None not in pair:
                eyes[pair] += row.cases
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
