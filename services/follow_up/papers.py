"""What each patient has been told, so that they can be called when their result changes.

A slip or a letter counts as handed over once it is opened: the server cannot know whether it was printed.
"""

from datetime import datetime, time
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Row, bindparam, delete, exists, insert, select

from retinaq.services.follow_up.documents import Kind
from retinaq.services.http import audit
from retinaq.services.http.fields import Body
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import find_episode
from retinaq.services.worklist.referrals import CallNote, NewCall, add_call
from retinaq.shared.database.clinic import papers
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.decision import Advice
from retinaq.shared.triage.episode import lock_episode

_OUTDATED = (papers.c.advice != episodes.c.advice) | (papers.c.findings_digest != episodes.c.findings_digest)

RESULT_CHANGED = exists().where(papers.c.episode_id == episodes.c.id, _OUTDATED) & ~episodes.c.being_graded

# These run for every slip of a batch, so they are built once.
_OWN = papers.c.episode_id == bindparam("episode")
_DROP_PROVISIONAL = delete(papers).where(
    _OWN, papers.c.advice == Advice.INCOMPLETE.value, papers.c.created_at >= bindparam("today")
)
_GIVEN = select(*papers.c["advice", "findings_digest"]).where(_OWN)


class Told(Body):
    advice: Advice = Field(description="What the patient was told: the `advice` of their entry on the call list")
    note: CallNote = None


def record_paper(connection: Connection, episode: Row[Any], kind: Kind) -> None:
    """Note what the slip or letter of this row of `episodes` says."""
    if lock_episode(connection, episode.id) is None:
        return
    own = {"episode": episode.id}
    digest = episode.findings_digest if kind == "letter" else None
    # A patient who is sent back for a retake is still there to be given the slip that follows it.
    today = datetime.combine(now().date(), time(), now().tzinfo)
    if episode.advice != Advice.INCOMPLETE:
        connection.execute(_DROP_PROVISIONAL, own | {"today": today})
    if (episode.advice, digest) not in connection.execute(_GIVEN, own).all():
        connection.execute(insert(papers).values(episode_id=episode.id, advice=episode.advice, findings_digest=digest))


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
