"""Readings that were made apart, on a laptop and at its centre. The graver stands until a clinician settles it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from retinaq.shared.domain import Laterality, Tier
from retinaq.shared.triage.decision import decide
from retinaq.shared.triage.evidence import SIDES
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.findings import Finding
from retinaq.shared.triage.reading import Action, Review
from retinaq.shared.triage.tiers import RANKS, is_below


@dataclass(frozen=True)
class Contest:
    """The readings that nobody has overruled."""

    gravest: Review
    rivals: Sequence[Review]

    @property
    def is_disputed(self) -> bool:
        return any(has_more(self.gravest, rival) or has_more(rival, self.gravest) for rival in self.rivals)


def contest(earlier: Sequence[Review], new: Review, known: Collection[int], *, may_lower: bool) -> Contest:
    """A new reading replaces those `known` to its reader. Unless it `may_lower`, it replaces none that found more."""
    left = [one for one in earlier if one.id not in known or (has_more(one, new) and not may_lower)]
    gravest, *rivals = sorted([*left, new], key=_gravest_first)
    return Contest(gravest, rivals)


def has_more(one: Review, other: Review) -> bool:
    """Whether it found anything for an eye doctor that the other did not, or asks for more."""
    return (
        other.reading.action.is_milder_than(one.reading.action)
        or is_below(other.tier, one.tier)
        or any(one.reading.eyes[side].is_worse_than(other.reading.eyes[side]) for side in SIDES)
        or any(found.action.refers for found in one.other_findings if found not in other.other_findings)
    )


def only_adds_to(facts: Facts, new: Review) -> bool:
    """Whether a confirmed decision has answered for all that this reading saw, and found no more."""
    standing = facts.standing
    if standing is None or standing.unconfirmed or has_more(standing, new):
        return False
    seen = standing.reading.seen
    return set(new.reading.seen.sides) <= set(seen.sides) and set(new.reading.seen.concerns) <= set(seen.concerns)


def is_outweighed(finding: Finding, side: Laterality | None, review: Review) -> bool:
    """Whether the review saw the finding's photograph, which is of this `side`, and says at least as much of it."""
    reading = review.reading
    return (
        finding.photograph in reading.seen.sides
        and not reading.action.is_milder_than(finding.action)
        and not any(finding.eye.is_worse_than(reading.eyes[one]) for one in ([side] if side else SIDES))
        and all(found in review.other_findings for found in finding.other_findings if found.action.refers)
    )


def held_back(facts: Facts) -> Facts:
    """An unconfirmed decision does not stand if it is milder than the model and the history. Its findings still count.

    This is asked at each triage, so it does not matter whether the reading or the model's result came first.
    """
    standing = facts.standing
    if standing is None or not standing.unconfirmed:
        return facts
    seen = [p for p in facts.photographs if p.id in standing.reading.seen.sides]
    unread = decide(Facts(seen, facts.screened_on, facts.waiting_from, facts.history))
    if is_below(standing.tier, unread.tier) or standing.reading.action.is_milder_than(unread.action or Action.RECALL):
        return replace(facts, decision_id=None, disputed=True)
    may_yet_be_milder = standing.tier is not Tier.URGENT and any(photograph.pending for photograph in seen)
    return replace(facts, disputed=True) if may_yet_be_milder else facts


def _gravest_first(review: Review) -> tuple[object, ...]:
    """It must not depend on the order of arrival."""
    reading = review.reading
    return (
        list(Action).index(reading.action),
        RANKS[review.tier],
        sorted((-(eye.grade or 0), -(eye.dme or 0)) for eye in reading.eyes.values()),
        -len(review.other_findings),
        -len(reading.seen.sides),
        review.unconfirmed,
        review.read_on,
        reading.model_dump_json(exclude={"seen"}),
        review.note,
    )
