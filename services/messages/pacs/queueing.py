"""Putting cases into a PACS's outbox. Each PACS follows the changes to cases, so no correction can pass it by."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, exists, select, update

from retinaq.services.http import audit
from retinaq.services.http.roles import Caller
from retinaq.services.messages.pacs.owed import standing
from retinaq.services.worklist.episodes import find_episode
from retinaq.shared import outbox
from retinaq.shared.changes import changes_after, place_changes
from retinaq.shared.database.engine import Database
from retinaq.shared.database.hospital import case_changes, filings
from retinaq.shared.database.messages import Audience, DeliveryState, Event, deliveries, subscriptions
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.reading import State

_CHANGES_A_STEP = 200


class Queued(BaseModel):
    summary: str


def follow_changes(database: Database) -> None:
    with database.read() as connection:
        archives = connection.scalars(
            select(subscriptions.c.id).where(outbox.IN_USE, subscriptions.c.audience == Audience.PACS)
        ).all()
    if archives:
        place_changes(database)
    for subscription_id in archives:
        _follow(database, subscription_id)


def queue_on_request(connection: Connection, caller: Caller, episode_id: int) -> Queued:
    case = find_episode(connection, caller, episode_id)
    listening = subscriptions.c.id.in_(outbox.listeners(connection, Event.CASE_REPORT, case.site_id))
    archives = connection.execute(select(subscriptions).where(listening)).all()
    if not archives:
        raise Conflict("This site has no PACS. An administrator can add one on the Hospital page.")
    lacking = []
    for archive in archives:
        found = standing(connection, archive, episode_id)
        if found.obstacle:
            raise Conflict(found.obstacle)
        lacking += [archive] if found.owed else []
    if not lacking:
        return Queued(summary="The PACS has this report already.")
    to = [archive.id for archive in lacking if not _is_waiting(connection, archive, episode_id)]
    outbox.add(connection, to, Event.CASE_REPORT, episode_id, {"case": episode_id})
    audit.record(connection, "send-to-pacs", episode_id=episode_id, site_id=case.site_id)
    return Queued(summary=f"The report is queued for {', '.join(archive.name for archive in lacking)}.")


def _follow(database: Database, subscription_id: int) -> None:
    this = (subscriptions.c.id == subscription_id) & outbox.IN_USE
    with database.read() as connection:
        if not (archive := connection.execute(select(subscriptions).where(this)).first()):
            return
        of_site = [case_changes.c.site_id == archive.site_id] if archive.site_id else []
        changes, position = changes_after(connection, archive.change_position, _CHANGES_A_STEP, *of_site)
        changed = dict.fromkeys(change.episode_id for change in changes if change.episode_id)
        cases = [case for case in changed if _needs_delivery(connection, archive, case)]
    if position == archive.change_position:
        return
    with database.write(durable=False) as connection:
        unmoved = subscriptions.c.change_position == archive.change_position  # another courier may have been quicker
        if connection.execute(update(subscriptions).where(this, unmoved).values(change_position=position)).rowcount:
            for case in cases:
                outbox.add(connection, [subscription_id], Event.CASE_REPORT, case, {"case": case})


def _needs_delivery(connection: Connection, archive: Row[Any], episode_id: int) -> bool:
    if _is_waiting(connection, archive, episode_id):
        return True  # that one may be on its way at this moment, with the case as it was
    decided = exists().where(episodes.c.id == episode_id, episodes.c.state == State.REVIEWED.value)
    if not connection.scalar(select(decided | exists().where(filings.c.episode_id == episode_id))):
        return False
    found = standing(connection, archive, episode_id)
    review = found.report and found.report.review
    return bool(found.owed and (found.was_filed or (review and review.created_at >= archive.created_at)))


def _is_waiting(connection: Connection, archive: Row[Any], episode_id: int) -> bool:
    of_case = (deliveries.c.subject_id == episode_id) & (deliveries.c.event == Event.CASE_REPORT)
    theirs = select(*deliveries.c["subscription_id", "state"]).where(of_case)
    return (archive.id, DeliveryState.WAITING) in connection.execute(theirs).all()
