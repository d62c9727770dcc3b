"""Finding episodes, with their patient and site, among those that a caller may see."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, case, func, select

from retinaq.services.http.fields import Day, Query, RowId
from retinaq.services.http.roles import Caller
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.refusal import NotFound
from retinaq.shared.register.enrolment import Register
from retinaq.shared.triage.episode import lock_patients
from retinaq.shared.triage.programme import Rules

_its_own = batches.alias()
SITE_NAME = func.coalesce(
    sites.c.name, select(func.min(_its_own.c.name)).where(_its_own.c.site_id == sites.c.id).scalar_subquery(), ""
)
"""A site without a name is one batch's own register, and goes by the name of that batch."""

_CHOICES = 300
_FIRST_FILE = select(func.min(jobs.c.path)).where(jobs.c.episode_id == episodes.c.id).scalar_subquery()

EPISODES = (
    select(
        episodes,
        patients.c.identifier.label("patient"),
        *patients.c["name", "sex", "birth_date", "birth_year", "phone", "variant"],
        *patients.c["programme_id", "link", "link_in_doubt"],
        SITE_NAME.label("site"),
        case((episodes.c.patient_id.is_(None), _FIRST_FILE)).label("file"),
    )
    .join(sites, sites.c.id == episodes.c.site_id)
    .outerjoin(patients, patients.c.id == episodes.c.patient_id)
)


class Scope(Query):
    """Some of the episodes."""

    site: RowId | None = None
    batch: RowId | None = None
    case: RowId | None = None
    since: Day | None = Field(None, description="The first day of screening to include")
    until: Day | None = Field(None, description="The last day of screening to include")

    def conditions(self, caller: Caller) -> list[ColumnElement[bool]]:
        site_id = episodes.c.site_id + 0  # keeps SQLite on the index that gives the order
        found = [caller.site_filter(site_id)]
        if self.site:
            found.append(site_id == self.site)
        return found + self.apart_from_sites()

    def apart_from_sites(self) -> list[ColumnElement[bool]]:
        found: list[ColumnElement[bool]] = []
        if self.batch:
            found.append(episodes.c.id.in_(select(jobs.c.episode_id).where(jobs.c.batch_id == self.batch)))
        if self.case:
            found.append(episodes.c.id == self.case)
        if self.since:
            found.append(episodes.c.started_on >= self.since)
        if self.until:
            found.append(episodes.c.started_on <= self.until)
        return found


def live_claims(rules: Rules) -> tuple[datetime, datetime]:
    """The span in which a claim that still holds must end. One that ends later was made while the clock was ahead."""
    moment = now()
    return moment, moment + timedelta(minutes=rules.claim_minutes + 1)


def is_claimed(episode: Row[Any], rules: Rules) -> bool:
    start, end = live_claims(rules)
    return bool(episode.claimed_by and start <= episode.claimed_until <= end)


def find_episode(connection: Connection, caller: Caller, episode_id: int) -> Row[Any]:
    episode = connection.execute(EPISODES.where(episodes.c.id == episode_id)).first()
    if episode is None or not caller.may_see(episode.site_id):
        raise NotFound("There is no such case.")
    return episode


def lock_case(connection: Connection, caller: Caller, episode_id: int) -> Row[Any]:
    """The episode, which no correction or result can change until the transaction ends."""
    Register(connection, find_episode(connection, caller, episode_id).site_id)
    lock_patients(connection, [find_episode(connection, caller, episode_id).patient_id], [episode_id])
    return find_episode(connection, caller, episode_id)


def filter_choices(connection: Connection, caller: Caller) -> dict[str, Sequence[Row[Any]]]:
    """The sites, and the latest batches, that a page's filters offer."""
    named = select(sites.c.id, SITE_NAME.label("name")).where(caller.site_filter(sites.c.id))
    latest = select(*batches.c["id", "name"]).where(caller.site_filter(batches.c.site_id)).order_by(batches.c.id.desc())
    return {
        "sites": connection.execute(named.order_by(sites.c.name.nulls_last(), sites.c.id.desc()).limit(_CHOICES)).all(),
        "batches": connection.execute(latest.limit(_CHOICES)).all(),
    }
