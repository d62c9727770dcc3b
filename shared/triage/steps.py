"""What is to be done next for a patient. A referral never hides a retake."""

from collections.abc import Collection, Mapping
from enum import StrEnum, auto

from retinaq.shared.domain import Laterality, Status
from retinaq.shared.triage.evidence import SIDES, worst_findings
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.reading import ATTENDED, Action, EyeReading, Gradability
from retinaq.shared.triage.reasons import Code


class Step(StrEnum):
    """In the order in which they are listed."""

    REFER_NOW = auto()
    REFER = auto()
    DILATED_EXAM = auto()
    WAIT = auto()
    RETAKE_RIGHT = auto()
    RETAKE_LEFT = auto()
    CHECK_SIDE = auto()
    RETRY = auto()
    AWAIT_READER = auto()
    RECALL = auto()


RETAKES = {Laterality.RIGHT: Step.RETAKE_RIGHT, Laterality.LEFT: Step.RETAKE_LEFT}

_FOR_ACTION = {
    Action.IMMEDIATE: Step.REFER_NOW,
    Action.ROUTINE: Step.REFER,
    Action.DILATED_EXAM: Step.DILATED_EXAM,
    Action.RECALL: Step.RECALL,
}
_FOR_REASON = {
    Code.PENDING: Step.WAIT,
    Code.FILE_FAILED: Step.RETRY,
    Code.SIDE_UNKNOWN: Step.CHECK_SIDE,
    Code.SIDE_IN_CONFLICT: Step.CHECK_SIDE,
    Code.ABSENT_BUT_PHOTOGRAPHED: Step.CHECK_SIDE,
}


def next_steps(
    facts: Facts,
    codes: Collection[Code],
    action: Action | None,
    eyes: Mapping[Laterality, EyeReading],
    *,
    needs_reader: bool,
) -> tuple[Step, ...]:
    if not needs_reader and facts.referral and facts.referral.outcome in ATTENDED:
        return (Step.RECALL,)
    steps = {_FOR_REASON[code] for code in codes if code in _FOR_REASON}
    if Step.WAIT not in steps:
        steps |= {RETAKES[side] for side in SIDES if _needs_retake(facts, side, eyes[side])}
    if action:
        steps.add(_FOR_ACTION[action])
    if needs_reader:
        steps.add(Step.AWAIT_READER)
    return tuple(step for step in Step if step in steps)


def _needs_retake(facts: Facts, side: Laterality, eye: EyeReading) -> bool:
    if facts.standing:
        return eye.gradability is Gradability.UNGRADABLE
    if side in facts.history.absent or worst_findings(p for p in facts.photographs if p.eye is side).gradable:
        return False
    # A good photograph whose side is in doubt may prove to be of this eye, unless a poor one is known to be.
    good = (p for p in facts.photographs if p.status is Status.GRADED and p.macula_visible)
    may_be_there = any(p.side_in_conflict or (p.eye is None and p.detected_eye in (side, None)) for p in good)
    tried = any(p.eye is side and not p.side_in_conflict for p in facts.photographs)
    return tried or not may_be_there
