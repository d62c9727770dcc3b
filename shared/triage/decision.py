"""The one place where an episode is decided. Every list, page, paper and export only words its `Decision`."""

from collections.abc import Iterator, Sequence
from datetime import date
from enum import StrEnum, auto

from retinaq.shared.domain import DmeRisk, Grade, Laterality, OtherDisease, Tier
from retinaq.shared.triage.evidence import SIDES, Concern, worst_findings, worst_first
from retinaq.shared.triage.eyes import Suspicion, suggested_eyes, suspicion_beyond
from retinaq.shared.triage.facts import Facts, Referral
from retinaq.shared.triage.marks import OwnRecall, Presence
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import (
    Action,
    EyeReading,
    Frozen,
    Gradability,
    OtherFinding,
    Outcome,
    Review,
    State,
    most_pressing,
    tier_of,
)
from retinaq.shared.triage.reasons import Code, Reason, reasons_for
from retinaq.shared.triage.steps import Step, next_steps
from retinaq.shared.triage.tiers import RANKS, REVIEWED_RANK, is_below, most_urgent, short_of_clear


class Advice(StrEnum):
    """What the patient is told: an `Action`, or why there is none yet."""

    IMMEDIATE = auto()
    ROUTINE = auto()
    DILATED_EXAM = auto()
    INCOMPLETE = auto()
    AWAITING_READER = auto()
    RECALL = auto()


class EyeResult(Frozen):
    reading: EyeReading
    suspected: Suspicion | None = None
    """What the model fears beyond `reading`, while no clinician has answered for it."""
    missing: bool = False
    """Whether it has no grade because it has no photograph."""


class Decision(Frozen):
    tier: Tier
    state: State
    reasons: tuple[Reason, ...]
    steps: tuple[Step, ...]
    action: Action | None = None
    """None while an unread patient is neither referable nor cleared."""
    referral: Referral | None = None
    due_from: date
    review_id: int | None = None
    """The reading that answers for it. Without one it is automated."""
    eyes: dict[Laterality, EyeResult]
    grade: Grade | None = None
    """The worse eye's. "No DR" speaks for both."""
    dme: DmeRisk | None = None
    severity: float = 0
    concerns: tuple[Concern, ...] = ()
    other_findings: tuple[OtherFinding, ...] = ()
    other_diseases: tuple[OtherDisease, ...] = ()
    notes: tuple[str, ...] = ()
    found_referable: bool = False
    """By a clinician, which keeps the patient's later screenings from being cleared unread."""
    presence: Presence = Presence()
    own_recall: OwnRecall | None = None

    @property
    def advice(self) -> Advice:
        if self.action:
            return Advice(self.action)
        return Advice.AWAITING_READER if self.tier is Tier.AUDIT else Advice.INCOMPLETE

    @property
    def rank(self) -> int:
        rank = RANKS[self.tier][0 if self.dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER else -1]
        return rank + (REVIEWED_RANK if self.state is State.REVIEWED else 0)

    @property
    def being_graded(self) -> bool:
        """Whether there is nothing yet for a reader to do."""
        pressing = {reason.code for reason in self.reasons if reason.tier is self.tier}
        return pressing == {Code.PENDING}

    def due_on(self, rules: Rules) -> date | None:
        """A referral keeps its own date. Any other follows the programme's rules as they are now."""
        if self.referral and self.referral.action is self.action:
            return self.referral.due_on
        if self.action is Action.RECALL:
            return self.next_screening(rules, self.due_from)
        return rules.due_on(self.action, self.due_from) if self.action else None

    def next_screening(self, rules: Rules, screened_on: date) -> date:
        usual, own = rules.due_on(Action.RECALL, screened_on), self.own_recall
        if own is None:
            return usual
        return own.due_on(screened_on) if own.may_be_longer else min(usual, own.due_on(screened_on))


def needs_reader(state: State, tier: Tier) -> bool:
    return state is not State.REVIEWED and tier is not Tier.CLEAR


def decide(facts: Facts) -> Decision:
    reasons = reasons_for(facts)
    reasons += _floors(facts, most_urgent(*(reason.tier for reason in reasons)))
    tier = most_urgent(*(reason.tier for reason in reasons))
    grade, dme = _worst_eye(facts, reasons)
    review = _answering_review(facts)
    action = review.reading.action if review else _action_unread(facts, tier, dme)
    eyes = review.reading.eyes if review else suggested_eyes(facts)
    codes = {reason.code for reason in reasons}
    notes = [note for source in ([review] if review else facts.earlier_reviews) for note in source.notes]
    suspected = {disease for p in facts.unread for disease in p.other_diseases if not review}
    return Decision(
        tier=tier,
        state=facts.state,
        reasons=tuple(sorted(set(reasons), key=_order)),
        steps=next_steps(facts, codes, action, eyes, needs_reader=needs_reader(facts.state, tier)),
        action=action,
        referral=facts.referral,
        due_from=facts.screened_on if action is Action.RECALL else review.read_on if review else facts.waiting_from,
        review_id=review.id if review else None,
        eyes={side: _eye_result(facts, side, eyes[side], answered=review is not None) for side in SIDES},
        grade=grade,
        dme=dme,
        severity=max((p.severity for p in facts.photographs if p.severity is not None), default=0.0),
        concerns=facts.history.concerns,
        other_findings=review.other_findings if review else facts.other_findings,
        other_diseases=tuple(disease for disease in OtherDisease if disease in suspected),
        notes=tuple(dict.fromkeys(notes)),
        found_referable=bool(facts.standing and facts.standing.reading.referable)
        or any(finding.action.refers for finding in facts.carried)
        or any(referral.found_disease for referral in facts.referrals),
        presence=facts.presence,
        own_recall=_own_recall(facts, action),
    )


def _own_recall(facts: Facts, action: Action | None) -> OwnRecall | None:
    """Only a patient whom a clinician has cleared may wait longer than the programme's interval."""
    cleared = facts.state is State.REVIEWED and action is Action.RECALL
    return facts.own_recall if cleared or not facts.own_recall else OwnRecall(months=facts.own_recall.months)


def _floors(facts: Facts, tier: Tier) -> Iterator[Reason]:
    """What else keeps the tier up: first reads, of which the next reader learns no more, a referral, a laptop."""
    first_reads = most_urgent(*(short_of_clear(read.tier) for read in facts.under_way))
    if is_below(tier, first_reads):
        yield Reason(code=Code.ANOTHER_READER, tier=first_reads)
    if referral := facts.unexplained_referral:
        yield Reason(code=Code.UNMET_REFERRAL, tier=tier_of(referral.action, (), ()))
    if facts.held_tier:
        yield Reason(code=Code.LAPTOP_CORRECTION, tier=facts.held_tier)
    if facts.disputed:
        yield Reason(code=Code.DISPUTED, tier=Tier.AUDIT)


def _answering_review(facts: Facts) -> Review | None:
    """The decision, until the next is made. Only a first read that was acted on, as more urgent, goes before it."""
    referral, final = facts.referral, facts.final
    acted_on = [read for read in facts.under_way if referral and referral.review_id == read.id]
    if acted_on and (final is None or final.reading.action.is_milder_than(acted_on[0].reading.action)):
        return acted_on[0]
    return final


def _action_unread(facts: Facts, tier: Tier, dme: DmeRisk | None) -> Action | None:
    if tier is Tier.CLEAR:
        return Action.RECALL
    actions = [{Tier.URGENT: Action.IMMEDIATE, Tier.REFER: Action.ROUTINE}.get(tier, Action.RECALL)]
    if dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER and tier is Tier.REFER:
        actions.append(Action.IMMEDIATE)
    if facts.referral and facts.referral.outcome is Outcome.OPEN:
        actions.append(facts.referral.action)
    action = most_pressing(*actions)
    return None if action is Action.RECALL else action


def _worst_eye(facts: Facts, reasons: Sequence[Reason]) -> tuple[Grade | None, DmeRisk | None]:
    if facts.final:
        return facts.final.reading.grade, facts.final.reading.dme
    model = worst_findings(facts.unread)
    found = [(model.grade, model.dme), *((f.eye.grade, f.eye.dme) for f in facts.carried if f.eye.referable)]
    if facts.standing:
        found.append((facts.standing.reading.grade, facts.standing.reading.dme))
    grade = max((grade for grade, _ in found if grade is not None), default=None)
    dme = max((dme for _, dme in found if dme is not None), default=None)
    unseen = any(reason.tier is Tier.UNGRADABLE for reason in reasons)
    return None if unseen and grade is Grade.NO_DR else grade, dme


def _eye_result(facts: Facts, side: Laterality, eye: EyeReading, *, answered: bool) -> EyeResult:
    taken = any(p.shown_side in (side, None) and not p.is_stray for p in facts.photographs)
    # The model's suspicion of a photograph that was read still counts where the reader gave the eye no grade.
    unanswered = facts.photographs if eye.grade is None else facts.unread
    return EyeResult(
        reading=eye,
        suspected=None if answered else suspicion_beyond(eye, worst_first(unanswered, side)),
        missing=eye.gradability is Gradability.UNGRADABLE and not taken,
    )


def _order(reason: Reason) -> tuple[object, ...]:
    return RANKS[reason.tier], list(Code).index(reason.code), (*SIDES, None).index(reason.eye), reason.model_dump_json()
