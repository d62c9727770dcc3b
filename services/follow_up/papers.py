"""What each patient has been told, so that they can be called when their result changes.

A slip or a letter counts as handed over once it is opened: the server cannot know whether it was printed.
"""

from collections.abc import Sequence
from datetime import datetime, time
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Row, bindparam, delete, insert, select

from retinaq.services.follow_up.documents import Kind
from retinaq.services.http import audit
from retinaq.services.http.fields import Body
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import find_episode
from retinaq.services.worklist.referrals import CallNote, NewCall, add_call
from retinaq.shared.database.clinic import papers
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import THESE_EPISODES, episodes
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.decision import Advice
from retinaq.shared.triage.episode import lock_episode

_OUTDATED = (papers.c.advice != episodes.c.advice) | (papers.c.findings_digest != episodes.c.findings_digest)

# The sum has SQLite compare two indexes, and read no episode's row.
_with_outdated = select(episodes.c.id).where(papers.c.episode_id == episodes.c.id + 0, _OUTDATED).correlate(None)
RESULT_CHANGED = episodes.c.id.in_(_with_outdated) & ~episodes.c.being_graded

_LOCK = (
    select(episodes.c.id)
    .where(episodes.c.id.in_(THESE_EPISODES))
    .order_by(episodes.c.id)
    .with_for_update(key_share=True)
)
_DROP_PROVISIONAL = delete(papers).where(
    papers.c.episode_id.in_(THESE_EPISODES),
    papers.c.advice == Advice.INCOMPLETE.value,
    papers.c.created_at >= bindparam("today"),
)
_GIVEN = select(*papers.c["episode_id", "advice", "findings_digest"]).where(papers.c.episode_id.in_(THESE_EPISODES))


class Told(Body):
    advice: Advice = Field(description="What the patient was told: the `advice` of their entry on the call list")
    note: CallNote = None


def record_paper(connection: Connection, episode: Row[Any], kind: Kind) -> None:
    """Note what the slip or letter of this row of `episodes` says."""
    record_papers(connection, [episode], kind)


def record_papers(connection: Connection, rows: Sequence[Row[Any]], kind: Kind) -> None:
    """The same for several episodes. One that is no longer there is passed over."""
    locked = set(connection.scalars(_LOCK, {"episodes": [row.id for row in rows]}))
    said = [(row.id, row.advice, row.findings_digest if kind == "letter" else None) for row in rows if row.id in locked]
    # A patient who is sent back for a retake is still there to be given the slip that follows it.
    if complete := [episode_id for episode_id, advice, _ in said if advice != Advice.INCOMPLETE]:
        today = datetime.combine(now().date(), time(), now().tzinfo)
        connection.execute(_DROP_PROVISIONAL, {"episodes": complete, "today": today})
    given = set(map(tuple, connection.execute(_GIVEN, {"episodes": list(locked)})))
    if new := [paper for paper in said if paper not in given]:
        connection.execute(insert(papers), [dict(zip(_GIVEN.selected_columns.keys(), one, strict=True)) for one in new])


def earlier_advice(connection: Connection, episode_ids: list[int]) -> dict[int, Advice]:
    """What the latest outdated paper of each episode advised."""
    outdated = select(*papers.c["episode_id", "advice"]).join(episodes).where(episodes.c.id.in_(episode_ids), _OUTDATED)
    return {row.episode_id: Advice(row.advice) for row in connection.execute(outdated.order_by(papers.c.id))}


def record_told(connection: Connection, caller: Caller, episode_id: int, told: Told) -> None:
    lock_episode(connection, episode_id)
    episode = find_episode(connection, caller, episode_id)
    if told.advice != episode.advice:
        raise Conflict("This patient's result has changed again. Reload the list, and tell them the new one.")
    if told.note:
        add_call(connection, caller, episode_id, NewCall(note=told.note))
    connection.execute(delete(papers).where(papers.c.episode_id == episode_id))
    connection.execute(insert(papers).values(episode_id=episode_id, advice=episode.advice))
    detail = {"advice": told.advice}
    audit.record(connection, "told-result", episode_id=episode_id, site_id=episode.site_id, detail=detail)
