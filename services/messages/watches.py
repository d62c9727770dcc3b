"""The events that no single transaction causes: a deadline that passes, and a batch that has gone quiet."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, delete, exists, extract, func, select

from retinaq.services.follow_up.call_lists import due_for_recall
from retinaq.services.intake.batches import BATCHES, progress
from retinaq.services.worklist.listing import is_overdue
from retinaq.shared import outbox
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database
from retinaq.shared.database.messages import Event, batch_arrivals, consents, deliveries, subscriptions
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Status
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import Outcome

QUIET = timedelta(seconds=2)
"""How long nothing must have arrived before a batch counts as finished."""
QUIET_IF_SHORT = timedelta(minutes=1)
"""The same, while it holds fewer files than its sender said were coming."""

type _Unannounced = Callable[[Rules, ColumnElement[bool]], Select[*tuple[Any, ...]]]
"""Gives each `subject` and its `case`, leaving out those for which a delivery matches the condition."""


def referral_is_overdue() -> ColumnElement[bool]:
    return (referrals.c.outcome == Outcome.OPEN.value) & (referrals.c.due_on < now().date())


def announce_finished_batches(database: Database) -> None:
    arrivals = batch_arrivals.c
    unfinished = exists().where(
        jobs.c.batch_id == arrivals.batch_id, jobs.c.status.in_([Status.QUEUED, Status.RUNNING])
    )
    latest = select(arrivals.batch_id, func.max(arrivals.id), func.max(arrivals.created_at)).group_by(arrivals.batch_id)
    with database.read() as connection:
        idle = connection.execute(latest.having(~unfinished)).all()
    for batch_id, last_id, last_at in idle:
        if abs(now() - last_at) < QUIET:
            continue
        with database.read() as connection:
            batch = connection.execute(BATCHES.where(batches.c.id == batch_id)).first()
            state = batch and progress(connection, batch)
        if state and (
            state.finished < state.total
            or (state.total < (state.chosen or 0) and abs(now() - last_at) < QUIET_IF_SHORT)
        ):
            continue
        with database.write() as connection:
            seen = delete(batch_arrivals).where(arrivals.batch_id == batch_id, arrivals.id <= last_id, ~unfinished)
            if connection.execute(seen).rowcount and batch and state:
                data = {"batch": batch_id, "site": batch.site_id} | state.model_dump(include={"total", "counts"})
                to = outbox.listeners(connection, Event.BATCH_FINISHED, batch.site_id)
                outbox.add(connection, to, Event.BATCH_FINISHED, batch_id, data)


def announce_deadlines(database: Database) -> None:
    """Each destination hears once of each deadline that has passed, also of those that passed before it was added."""
    _announce_each(database, {Event.CASE_OVERDUE: _cases_overdue, Event.REFERRAL_OVERDUE: _referrals_overdue})


def announce_recalls(database: Database) -> None:
    _announce_each(database, {Event.PATIENT_RECALL: _recalls_due})


def _announce_each(database: Database, searches: dict[Event, _Unannounced]) -> None:
    with database.read() as connection:
        destinations = connection.execute(select(subscriptions).where(outbox.IN_USE)).all()
    for destination in destinations:
        for event, search in searches.items():
            if event in destination.events:
                _announce(database, destination, event, search)


def _announce(database: Database, destination: Row[Any], event: Event, search: _Unannounced) -> None:
    told = (deliveries.c.subscription_id == destination.id) & (deliveries.c.event == event)
    with database.read() as connection:
        untold = search(load_rules(connection), told)
        if destination.site_id:
            untold = untold.where(episodes.c.site_id == destination.site_id)
        case_ids = [row.case for row in connection.execute(untold)]

    def add(connection: Connection, some: Any) -> None:
        # Under the destination's lock, and asked again, since two couriers may have found the same.
        this = select(subscriptions.c.id).where(subscriptions.c.id == destination.id, outbox.IN_USE)
        to = connection.scalars(this.with_for_update(key_share=True)).all()
        for row in connection.execute(untold.where(episodes.c.id.in_(some))).all():
            own = {"referral": row.subject} if event is Event.REFERRAL_OVERDUE else {}
            outbox.add(connection, to, event, row.subject, outbox.about_case(connection, row.case) | own)

    database.in_steps(case_ids, add)


def _cases_overdue(rules: Rules, told: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """A case that comes back to the worklist has a new deadline."""
    this_wait = (deliveries.c.subject_id == episodes.c.id) & (deliveries.c.created_at >= episodes.c.waiting_since)
    cases = select(episodes.c.id.label("subject"), episodes.c.id.label("case"))
    return cases.where(is_overdue(rules), ~exists().where(told, this_wait))


def _referrals_overdue(_rules: Rules, told: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    theirs = select(referrals.c.id.label("subject"), episodes.c.id.label("case")).join_from(referrals, episodes)
    return theirs.where(referral_is_overdue(), ~exists().where(told, deliveries.c.subject_id == referrals.c.id))


def _recalls_due(rules: Rules, told: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Each at about the time of day at which its patient agreed, when they were awake, in whatever time zone."""
    visit, hour = episodes.alias(), now().hour
    agreed = select(visit.c.patient_id).join(consents, consents.c.episode_id == visit.c.id).where(consents.c.given)
    awake = agreed.where(extract("hour", consents.c.created_at).in_([hour, (hour - 1) % 24]))
    due = due_for_recall(rules, now().date()).with_only_columns(
        episodes.c.id.label("subject"), episodes.c.id.label("case")
    )
    return due.where(episodes.c.patient_id.in_(awake), ~exists().where(told, deliveries.c.subject_id == episodes.c.id))
