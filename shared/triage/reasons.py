"""Why an episode is in its tier, as codes. Each reason names the tier that it calls for by itself."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto

from retinaq.shared.domain import Caution, DmeRisk, Grade, Laterality, Method, Status, Tier
from retinaq.shared.triage.evidence import SIDES, Concern, Photograph, worst_findings
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.reading import EyeReading, Frozen, OtherFinding, Review
from retinaq.shared.triage.tiers import short_of_clear


class Code(StrEnum):
    # What was found
    MODEL_FINDING = auto()
    FLAGGED_BEFORE_PROFILE = auto()
    FLAGGED_ON_A_LAPTOP = auto()
    HISTORY = auto()
    READING = auto()
    CARRIED_FINDING = auto()
    CARRIED_REFERRAL = auto()
    OTHER_FINDING = auto()
    READ_BEFORE = auto()
    UNMET_REFERRAL = auto()
    ANOTHER_READER = auto()
    LAPTOP_CORRECTION = auto()
    # What could not be seen
    PENDING = auto()
    FILE_FAILED = auto()
    NOT_PHOTOGRAPHED = auto()
    EYE_MISSING = auto()
    FILE_REJECTED = auto()
    POOR_PHOTOGRAPH = auto()
    NO_MACULA = auto()
    SOMEONE_ELSES = auto()
    SIDE_UNKNOWN = auto()
    SIDE_IN_CONFLICT = auto()
    ABSENT_BUT_PHOTOGRAPHED = auto()
    BOTH_ABSENT = auto()
    # Why a reader looks at a patient whom the model cleared
    OTHER_DISEASE = auto()
    RESEARCH_METHOD = auto()
    REFERABLE_BEFORE = auto()
    CLEARED_AFTER_SLIP = auto()
    SLIP_ON_A_LAPTOP = auto()
    RESTATED = auto()
    RANDOM_AUDIT = auto()
    # Why a decided case is open again
    REASSIGNED = auto()
    NEW_PHOTOGRAPH = auto()
    NEW_HISTORY = auto()
    DISPUTED = auto()

    NOTHING_FOUND = auto()


class Reason(Frozen):
    code: Code
    tier: Tier
    eye: Laterality | None = None
    grade: Grade | None = None
    dme: DmeRisk | None = None
    read: EyeReading | None = None
    concern: Concern | None = None
    other_finding: OtherFinding | None = None
    detail: str = ""
    """From a photograph's result: its fault, the disease suspected, or the method."""


def reasons_for(facts: Facts) -> list[Reason]:
    """Every reason but those that come of a referral or of reads under way."""
    if facts.final:
        return list(_of_decision(facts.final))
    found = [*_of_model(facts.unread), *_of_history(facts.new_concerns), *_carried(facts), *_unfinished(facts.unread)]
    if facts.standing:
        if facts.unread or facts.new_concerns:
            found.append(Reason(code=Code.NEW_PHOTOGRAPH if facts.unread else Code.NEW_HISTORY, tier=Tier.AUDIT))
        return [Reason(code=Code.READ_BEFORE, tier=short_of_clear(facts.standing.tier)), *found]
    found += [*_gaps(facts.photographs, facts.history.absent), *_for_audit(facts)]
    return found or [Reason(code=Code.NOTHING_FOUND, tier=Tier.CLEAR)]


def _of_decision(review: Review) -> Iterator[Reason]:
    for side, eye in review.reading.eyes.items():
        yield Reason(code=Code.READING, tier=review.tier, eye=side, read=eye)
    for found in review.other_findings:
        if found.action.refers:
            yield Reason(code=Code.OTHER_FINDING, tier=review.tier, other_finding=found)


def _of_model(photographs: Sequence[Photograph]) -> Iterator[Reason]:
    for side in (*SIDES, None):
        own = [p for p in photographs if p.eye is side]
        eye = worst_findings(own)
        if eye.flagged or eye.referable:
            tier = Tier.URGENT if eye.flagged else Tier.REFER
            yield Reason(code=Code.MODEL_FINDING, tier=tier, eye=side, grade=eye.grade, dme=eye.dme)
        if eye.flagged:
            continue
        if any(p.tier_before_profile is Tier.URGENT for p in own):
            yield Reason(code=Code.FLAGGED_BEFORE_PROFILE, tier=Tier.REFER, eye=side)
        elif any(p.caution is Caution.FLAGGED_ON_A_LAPTOP and not p.pending for p in own):
            yield Reason(code=Code.FLAGGED_ON_A_LAPTOP, tier=Tier.REFER, eye=side)


def _of_history(concerns: Iterable[Concern]) -> Iterator[Reason]:
    for concern in concerns:
        yield Reason(
            code=Code.HISTORY, tier=Tier.URGENT if concern is Concern.SUDDEN_LOSS else Tier.REFER, concern=concern
        )


def _carried(facts: Facts) -> Iterator[Reason]:
    photographs = {p.id: p for p in facts.photographs}
    for finding in facts.carried:
        if not finding.action.refers:
            continue
        others = [found for found in finding.other_findings if found.action.refers]
        yield from (Reason(code=Code.OTHER_FINDING, tier=finding.tier, other_finding=found) for found in others)
        if finding.eye.referable:
            side = finding.side_on(photographs[finding.photograph])
            yield Reason(code=Code.CARRIED_FINDING, tier=finding.tier, eye=side, read=finding.eye)
        elif not others:
            yield Reason(code=Code.CARRIED_REFERRAL, tier=finding.tier)


def _for_audit(facts: Facts) -> Iterator[Reason]:
    for photograph in facts.photographs:
        if photograph.other_disease:
            yield Reason(code=Code.OTHER_DISEASE, tier=Tier.AUDIT, detail=photograph.other_disease)
        if photograph.method is not Method.DEFAULT:
            yield Reason(code=Code.RESEARCH_METHOD, tier=Tier.AUDIT, detail=photograph.method)
    lowered = any(p.tier_before_profile not in (None, Tier.CLEAR) for p in facts.photographs)
    cautions = {p.caution for p in facts.photographs}
    grounds = {
        Code.REASSIGNED: facts.decision_id is not None,
        Code.REFERABLE_BEFORE: facts.referable_before,
        Code.CLEARED_AFTER_SLIP: lowered and facts.told_otherwise,
        Code.SLIP_ON_A_LAPTOP: Caution.SLIP_ON_A_LAPTOP in cautions,
        Code.RESTATED: Caution.RESTATED in cautions,
        # A reason of its own would tell of another site's finding to those who may not see that site.
        Code.RANDOM_AUDIT: facts.drawn_for_audit or facts.referable_elsewhere,
    }
    yield from (Reason(code=code, tier=Tier.AUDIT) for code, holds in grounds.items() if holds)


def _gap(code: Code, eye: Laterality | None = None, detail: str = "") -> Reason:
    return Reason(code=code, tier=Tier.UNGRADABLE, eye=eye, detail=detail)


def _unfinished(photographs: Sequence[Photograph]) -> Iterator[Reason]:
    """Files that could still hold a finding, however good the other photographs are."""
    if any(p.pending for p in photographs):
        yield _gap(Code.PENDING)
    if any(p.status is Status.FAILED for p in photographs):
        yield _gap(Code.FILE_FAILED)


def _gaps(photographs: Sequence[Photograph], absent: frozenset[Laterality]) -> Iterator[Reason]:
    """Why the finished photographs do not show both eyes."""
    if any(p.pending for p in photographs):
        return
    if len(absent) == len(SIDES):
        yield _gap(Code.BOTH_ABSENT)
    if not photographs:
        yield _gap(Code.NOT_PHOTOGRAPHED)
        return
    if any(p.side_in_conflict for p in photographs):
        yield _gap(Code.SIDE_IN_CONFLICT)
    for side in SIDES:
        own = [p for p in photographs if p.eye is side]
        if side in absent:
            if any(p.status in (Status.GRADED, Status.UNGRADABLE) for p in own):
                yield _gap(Code.ABSENT_BUT_PHOTOGRAPHED, side)
        elif not worst_findings(own).gradable:
            yield _why_not_gradable(side, own, photographs)


def _why_not_gradable(side: Laterality, own: Sequence[Photograph], photographs: Sequence[Photograph]) -> Reason:
    if own and all(p.is_copy for p in own):
        return _gap(Code.SOMEONE_ELSES, side)
    own = [p for p in own if not p.is_copy]
    if any(p.side_in_conflict for p in own):
        return _gap(Code.SIDE_IN_CONFLICT)
    if poor := [p.reason for p in own if p.status is Status.UNGRADABLE]:
        return _gap(Code.POOR_PHOTOGRAPH, side, min(poor))
    if any(p.status is Status.GRADED for p in own):
        return _gap(Code.NO_MACULA, side)
    if any(p.status is Status.FAILED for p in own):
        return _gap(Code.FILE_FAILED)
    if any(p.eye is None and p.status in (Status.GRADED, Status.UNGRADABLE) for p in photographs):
        return _gap(Code.SIDE_UNKNOWN)
    return _gap(Code.FILE_REJECTED if own else Code.EYE_MISSING, side)
