"""What a reader enters, joined with what earlier readers found. Leaving a finding out does not take it back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from retinaq.shared.domain import Laterality
from retinaq.shared.refusal import Refusal
from retinaq.shared.triage.evidence import History
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import (
    Action,
    EyeReading,
    Gradability,
    OtherFinding,
    Reading,
    Review,
    Seen,
    State,
    mildest,
    most_pressing,
)
from retinaq.shared.triage.recommendation import action_for_others, recommend
from retinaq.shared.triage.words import ACTION_NAMES


@dataclass(frozen=True)
class Opinion:
    """What one reader enters."""

    eyes: Mapping[Laterality, EyeReading]
    action: Action | None = None
    other_findings: Collection[OtherFinding] | None = None
    withdrawn_findings: Collection[OtherFinding] = ()
    note: str = ""

    def history(self, facts: Facts) -> History:
        """The reader has the last word on which eyes are absent."""
        absent = (side for side, eye in self.eyes.items() if eye.gradability is Gradability.ABSENT)
        return replace(facts.history, absent=frozenset(absent))


@dataclass(frozen=True)
class Read:
    """An opinion as it is to be saved."""

    reading: Reading
    other_findings: tuple[OtherFinding, ...]
    earlier_notes: tuple[str, ...]
    decides: bool
    """False when another reader is to follow."""


def shown_findings(facts: Facts) -> tuple[OtherFinding, ...]:
    """The other findings that the next reader starts from. A blind reader is not shown the first read's."""
    if facts.state is State.ARBITRATION:
        return _ordered({found for read in facts.under_way for found in read.other_findings})
    return facts.other_findings


def called_for(facts: Facts, opinion: Opinion) -> Action:
    """The referral for an opinion. Where it grades no eye of a reopened case, what a clinician found there stands."""
    action = recommend(opinion.eyes, _own_findings(facts, opinion), facts.photographs, opinion.history(facts).concerns)
    photographs = {p.id: p for p in facts.photographs}
    ungraded = {side for side, eye in opinion.eyes.items() if eye.grade is None}
    unanswered = [f for f in facts.carried if f.eye.referable and f.side_on(photographs[f.photograph]) in ungraded]
    return most_pressing(action, *(finding.action for finding in unanswered))


def take_opinion(facts: Facts, opinion: Opinion, rules: Rules) -> Read:
    others = _own_findings(facts, opinion)
    reading = Reading(
        left=opinion.eyes[Laterality.LEFT],
        right=opinion.eyes[Laterality.RIGHT],
        action=_chosen_action(facts, opinion, others),
        seen=Seen.of(facts.photographs, opinion.history(facts)),
    )
    decides = not rules.second_read or facts.state is State.ARBITRATION
    if facts.state is State.SECOND_READ:
        [first] = facts.under_way
        # Neither reader saw the other's other findings, so those are no disagreement.
        action = _raised(reading.action, first.reading.action, set(first.other_findings) - set(others))
        first_action = _raised(first.reading.action, reading.action, set(others) - set(first.other_findings))
        decides = decides or (reading.eyes, action) == (first.reading.eyes, first_action)
        reading, others = reading.model_copy(update={"action": action}), _ordered({*others, *first.other_findings})
    return Read(reading, others, _carried_notes(facts, opinion, reading, others), decides)


def _own_findings(facts: Facts, opinion: Opinion) -> tuple[OtherFinding, ...]:
    """The list that amends a decision replaces its list. Any other adds to what stands."""
    amends = facts.state is State.REVIEWED and opinion.other_findings is not None
    kept = () if amends or facts.state is State.SECOND_READ else shown_findings(facts)
    return _ordered({*kept, *(opinion.other_findings or ())} - set(opinion.withdrawn_findings))


def _chosen_action(facts: Facts, opinion: Opinion, others: Sequence[OtherFinding]) -> Action:
    needed, standing = called_for(facts, opinion), facts.standing
    if opinion.action:
        if opinion.action.is_milder_than(needed) and not opinion.note:
            raise Refusal(f"These findings call for: {ACTION_NAMES[needed]}. Say in the note why you chose less.")
        return opinion.action
    same_findings = (
        standing is not None
        and (standing.reading.eyes, set(standing.other_findings)) == (opinion.eyes, set(others))
        and standing.reading.seen.concerns == opinion.history(facts).concerns
    )
    if standing and same_findings:
        return standing.reading.action if facts.final else most_pressing(standing.reading.action, needed)
    return needed


def _raised(action: Action, other_readers: Action, their_findings: Collection[OtherFinding]) -> Action:
    """An action once the other reader's other findings count, as far as that reader referred for them."""
    return most_pressing(action, mildest(other_readers, action_for_others(their_findings)))


def _carried_notes(facts: Facts, opinion: Opinion, reading: Reading, others: Sequence[OtherFinding]) -> tuple[str, ...]:
    """A note stays on the letter while the findings that it was written beside do. An amendment's replaces it."""
    if facts.state is State.REVIEWED and opinion.note:
        return ()

    def still_holds(earlier: Review) -> bool:
        if earlier.reading.eyes == reading.eyes or set(earlier.other_findings) & set(others):
            return facts.state is not State.REVIEWED or not reading.action.is_milder_than(earlier.reading.action)
        return facts.state is State.UNREAD and not earlier.reading.has_worse_eye_than(reading)

    earlier = filter(still_holds, facts.under_way or facts.earlier_reviews)
    return tuple(dict.fromkeys(note for review in earlier for note in review.notes if note != opinion.note))


def _ordered(findings: Collection[OtherFinding]) -> tuple[OtherFinding, ...]:
    return tuple(found for found in OtherFinding if found in findings)
