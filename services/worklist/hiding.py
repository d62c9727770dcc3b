"""Keeping the model's answer off the pages for a random few cases, so that some readings are independent of it."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select

from retinaq.services.http.roles import Caller, Permission
from retinaq.services.worklist.blinding import has_read
from retinaq.shared.database.clinic import programme
from retinaq.shared.database.register import episodes
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.evidence import Photograph, worst_findings, worst_first
from retinaq.shared.triage.eyes import suspicion_beyond
from retinaq.shared.triage.reading import Reading, State


def hidden_among(connection: Connection, caller: Caller, episode_ids: Iterable[int]) -> set[int]:
    """The drawn cases that were never decided, and that the caller could give a first or a second read."""
    key, rules = connection.scalar(select(programme.c.audit_key)), load_rules(connection)
    drawn = [one for one in episode_ids if key and caller.may(Permission.REVIEW) and rules.hides_answer(key, one)]
    if not drawn:
        return set()
    waiting = episodes.c.state.in_([State.UNREAD.value, State.SECOND_READ.value]) & episodes.c.decision_id.is_(None)
    return set(connection.scalars(select(episodes.c.id).where(episodes.c.id.in_(drawn), waiting, ~has_read(caller))))


def model_fears_more(reading: Reading, photographs: Sequence[Photograph]) -> bool:
    """Whether the reading takes away an alarm. A reader who could not see that alarm is then shown it."""
    for side, eye in reading.eyes.items():
        own = worst_first(photographs, side)
        if suspicion_beyond(eye, own) or (worst_findings(own).dme or 0) > (eye.dme or 0):
            return True
        if any(photograph.other_disease for photograph in own) and not reading.action.refers:
            return True
    return False
