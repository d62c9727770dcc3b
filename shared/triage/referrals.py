"""Changing an episode's referrals, after a reading, a correction or an outcome. Callers triage it afterwards."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime
from typing import Any

from sqlalchemy import Connection, insert, update

from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.columns import now
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.care import REPORT
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.facts import Facts, Referral
from retinaq.shared.triage.findings import Finding
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import ATTENDED, LOST, Action, Outcome, Review, most_pressing
from retinaq.shared.triage.recommendation import action_for_history


def follow_review(connection: Connection, episode_id: int, facts: Facts, review: Review, rules: Rules) -> None:
    """Match the referral to a new review. One that has ended stays ended, unless the findings are worse."""
    action, current = review.reading.action, facts.referral
    if action is Action.RECALL:
        _withdraw(connection, _unmet(facts))
    elif current and current.outcome is Outcome.OPEN and current.action is action:
        _change(connection, current, review_id=review.id)
    elif current is None or current.outcome is Outcome.OPEN or _is_worse(review, current, facts):
        open_referral(connection, episode_id, facts, review.id, action, rules.due_on(action, review.read_on))
    elif current.outcome in LOST and current.action is not action:
        _change(connection, current, action=action.value, due_on=rules.due_on(action, review.read_on))


def follow_distant_review(
    connection: Connection, episode_id: int, facts: Facts, review: Review, rules: Rules, *, may_lower: bool
) -> None:
    """As `follow_review`, for one that was made elsewhere, and perhaps before the reading that opened the referral."""
    action, current = review.reading.action, facts.referral
    if current and action.is_milder_than(current.action) and not may_lower:
        return
    follow_review(connection, episode_id, facts, review, rules)
    if current and current.outcome is Outcome.OPEN and current.action is action:
        _change(connection, current, due_on=min(current.due_on, rules.due_on(action, review.read_on)))


def copy_referral(connection: Connection, episode_id: int, facts: Facts, review_id: int, **theirs: Any) -> None:
    """Take the centre's referral, unless something that the centre no longer has in this case calls for more."""
    current = facts.referral
    if current and current.action is theirs["action"]:
        if any(getattr(current, name) != value for name, value in theirs.items()):
            _change(connection, current, **theirs)
    elif (
        current is None
        or current.action.is_milder_than(theirs["action"])
        or current.outcome in ATTENDED
        or facts.unexplained_referral
    ):
        _withdraw(connection, [referral for referral in facts.referrals if referral.outcome is Outcome.OPEN])
        connection.execute(insert(referrals), {"episode_id": episode_id, "review_id": review_id, **theirs})


def withdraw_unexplained(connection: Connection, facts: Facts) -> None:
    """The centre has no referral. One that nothing here calls for any more goes too."""
    if facts.unexplained_referral:
        _withdraw(connection, _unmet(facts))


def follow_photographs(
    connection: Connection, episode_id: int, facts: Facts, departed: Collection[Finding], rules: Rules
) -> None:
    """Match the referral to the findings that a correction has brought, and to those `departed` that it took away.

    A referral for a finding that has left is withdrawn as far as nothing else calls for it. A finding that has
    come opens one, due from the day of its reading. An outcome stays with the patient.
    """
    owed, review_id, read_on = _owed(facts)
    gone = most_pressing(*(finding.action for finding in departed))
    needless = [r for r in _unmet(facts) if owed.is_milder_than(r.action) and not gone.is_milder_than(r.action)]
    needless = [referral for referral in needless if referral.action.refers]
    if needless and not facts.is_all_read:
        for_history = action_for_history(facts.history.concerns)
        if owed.is_milder_than(for_history):
            owed, review_id, read_on = for_history, needless[-1].review_id, read_on or now().date()
            needless = [referral for referral in needless if owed.is_milder_than(referral.action)]
    # Two episodes that became one may each have brought an open referral.
    still_open = [r for r in facts.referrals if r.outcome is Outcome.OPEN and r not in needless]
    still_open.sort(key=lambda referral: (list(Action).index(referral.action), referral.due_on))
    needless += still_open[1:]
    _withdraw(connection, needless)

    left = [r for r in facts.referrals if r not in needless and r.outcome is not Outcome.WITHDRAWN]
    counting = [*(still_open[:1] or left[-1:]), *(referral for referral in left if referral.outcome in ATTENDED)]
    if review_id and read_on and most_pressing(*(referral.action for referral in counting)).is_milder_than(owed):
        open_referral(connection, episode_id, facts, review_id, owed, rules.due_on(owed, read_on))


def record_outcome(
    connection: Connection,
    referral: Referral,
    outcome: Outcome,
    decision: Decision,
    rules: Rules,
    at: datetime | None = None,
    details: Mapping[str, object] | None = None,
) -> Referral:
    """One that was met may have been amended since. If it was not met after all, it is for what is decided now."""
    changes: dict[str, object] = {"outcome": outcome, "closed_at": None if outcome is Outcome.OPEN else at or now()}
    changes |= {"escalation_closed": referral.escalation_closed and outcome is referral.outcome, **(details or {})}
    changes |= {"missed": False} if outcome in ATTENDED else dict.fromkeys(REPORT)
    if (
        outcome not in ATTENDED
        and decision.review_id
        and decision.action
        and decision.action.is_milder_than(referral.action)
    ):
        if decision.action is Action.RECALL:
            raise Conflict("A later reading found no need for this referral.")
        changes |= {"action": decision.action, "due_on": decision.due_on(rules)}
    _change(connection, referral, **changes)
    return referral.model_copy(update=changes)


def record_booking(connection: Connection, referral: Referral, booking: Mapping[str, object]) -> None:
    if booking:
        _change(connection, referral, **booking)


def close_escalation(connection: Connection, referral: Referral) -> None:
    _change(connection, referral, escalation_closed=True)


def end_by_death(connection: Connection, referral: Referral | None) -> None:
    """Moving and opting out end nothing: such a patient still needs an eye doctor."""
    if referral and referral.outcome in (Outcome.OPEN, Outcome.UNREACHABLE):
        _change(connection, referral, outcome=Outcome.DIED.value, closed_at=now(), escalation_closed=False)


def reopen_if_alive(connection: Connection, facts: Facts) -> bool:
    """The mark was taken back, has gone to its rightful patient, or has lapsed. Returns whether it was opened."""
    if facts.referral and facts.referral.outcome is Outcome.DIED and not facts.presence.is_dead:
        _change(connection, facts.referral, outcome=Outcome.OPEN.value, closed_at=None)
        return True
    return False


def _owed(facts: Facts) -> tuple[Action, int | None, date | None]:
    """The most pressing referral that a clinician has made on what the episode now holds, with its review and day."""
    standing = facts.standing
    made = [(standing.reading.action, standing.id, standing.read_on)] if standing else []
    for finding in facts.findings:
        if finding.acted_on and not (standing and finding.review_id == standing.id):
            own = facts.review(finding.review_id)
            # In its own episode, a reader's choice of a milder referral still holds.
            milder = own is not None and own.reading.action.is_milder_than(finding.action)
            made.append((own.reading.action if own and milder else finding.action, finding.review_id, finding.read_on))
    if not made:
        return Action.RECALL, None, None
    return min(made, key=lambda one: (list(Action).index(one[0]), one[2]))


def _is_worse(review: Review, ended: Referral, facts: Facts) -> bool:
    grounds = facts.review(ended.review_id) or facts.review(facts.decision_id)
    return ended.action.is_milder_than(review.reading.action) or (grounds is not None and review.is_worse_than(grounds))


def _unmet(facts: Facts) -> list[Referral]:
    return [referral for referral in facts.referrals if referral.outcome in (Outcome.OPEN, *LOST)]


def open_referral(
    connection: Connection, episode_id: int, facts: Facts, review_id: int, action: Action, due_on: date
) -> None:
    _withdraw(connection, [referral for referral in facts.referrals if referral.outcome is Outcome.OPEN])
    new = {"episode_id": episode_id, "review_id": review_id, "action": action.value, "due_on": due_on}
    connection.execute(insert(referrals), new)


def _withdraw(connection: Connection, which: Iterable[Referral]) -> None:
    for referral in which:
        _change(connection, referral, outcome=Outcome.WITHDRAWN.value, closed_at=now())


def _change(connection: Connection, referral: Referral, **values: object) -> None:
    connection.execute(update(referrals).where(referrals.c.id == referral.id).values(values))
