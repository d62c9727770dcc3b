"""The safety rules: which tier some evidence puts a patient in, and why. Nothing here touches the database."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from retinaq.shared.domain import DmeRisk, Grade, Laterality, Method, Status, Tier
from retinaq.shared.triage.evidence import GRADE_NAMES, Concern, History, Photograph, worst_findings
from retinaq.shared.triage.reading import Reading

RANKS = {Tier.URGENT: (0,), Tier.REFER: (1, 2), Tier.UNGRADABLE: (3,), Tier.AUDIT: (4,), Tier.CLEAR: (5,)}
"""Sort keys of the worklist. The first of `refer` is for DME risk 2."""

REVIEWED_RANK = 10
"""Added to the rank of a reviewed episode, so that one index serves both the worklist and the archive."""

PENDING = "pending"

_SIDES = (Laterality.RIGHT, Laterality.LEFT)

_Reason = tuple[Tier, str]


@dataclass(frozen=True, slots=True)
class Placement:
    """An episode's place in the worklist. `grade` and `dme` are the worse eye's, and "no DR" speaks for both."""

    tier: Tier
    reason: str
    severity: float
    grade: Grade | None
    dme: DmeRisk | None

    @property
    def rank(self) -> int:
        return RANKS[self.tier][0 if self.dme is DmeRisk.WITHIN_ONE_DISC_DIAMETER else -1]


def place(
    photographs: Sequence[Photograph],
    history: History,
    *,
    referable_before: bool = False,
    drawn_for_audit: bool = False,
) -> Placement:
    """Place an episode that no clinician has read."""
    unseen = [*_unfinished(photographs), *_gaps(photographs, history.absent)]
    reasons = [*_findings(photographs), *_concerns(history.concerns), *unseen]
    reasons += [(Tier.AUDIT, p.other_disease) for p in photographs if p.other_disease]
    reasons += [(Tier.AUDIT, f"research method {p.method}") for p in photographs if p.method is not Method.DEFAULT]
    if referable_before:
        reasons.append((Tier.AUDIT, "a clinician found this patient referable before"))
    if drawn_for_audit:
        reasons.append((Tier.AUDIT, "random audit"))
    placement = _placement(reasons or [(Tier.CLEAR, "no referable retinopathy")], photographs)
    return replace(placement, grade=None) if unseen and placement.grade is Grade.NO_DR else placement


def place_reviewed(reading: Reading, photographs: Sequence[Photograph]) -> Placement:
    """Place an episode by the clinician's decision, which outranks the model's."""
    reason = "; ".join(_read_eyes(reading))
    return Placement(reading.tier, reason, _severity(photographs), reading.grade, reading.dme)


def place_reopened(reading: Reading, photographs: Sequence[Photograph], history: History) -> Placement | None:
    """Place an episode that has changed since `reading`, or return None if it has not.

    The reading still stands for what the reader saw, and the model speaks for the rest. After a correction the
    reading may describe another eye, so the model speaks for every photograph again.
    """
    seen = reading.seen
    concerns = [concern for concern in history.concerns if concern not in seen.concerns]
    corrected = seen.was_corrected(photographs)
    unread = photographs if corrected else seen.unread(photographs)
    if not (corrected or unread or concerns):
        return None
    reasons = [*_findings(unread), *_concerns(concerns), *_unfinished(unread)]
    if corrected:
        reasons += _gaps(photographs, history.absent)
    reasons.append((_short_of_clear(reading.tier), "as read before"))
    placement = _placement(reasons, unread)
    cause = "a photograph was reassigned" if corrected else "new photograph" if unread else "new history"
    return replace(
        _with_findings_of(reading, placement),
        reason=f"reopened, {cause}; {placement.reason}",
        severity=_severity(photographs),
    )


def place_between_reads(placement: Placement, readings: Sequence[Reading]) -> Placement:
    """Raise an episode to the tier that its first readers gave it, without telling the next what they found."""
    tier = min((placement.tier, *(_short_of_clear(reading.tier) for reading in readings)), key=RANKS.__getitem__)
    return placement if tier is placement.tier else replace(placement, tier=tier, reason="awaits another reader")


def _short_of_clear(tier: Tier) -> Tier:
    return Tier.AUDIT if tier is Tier.CLEAR else tier


def _with_findings_of(reading: Reading, placement: Placement) -> Placement:
    return replace(
        placement,
        grade=max((grade for grade in (placement.grade, reading.grade) if grade is not None), default=None),
        dme=max((dme for dme in (placement.dme, reading.dme) if dme is not None), default=None),
    )


def _placement(reasons: Sequence[_Reason], photographs: Sequence[Photograph]) -> Placement:
    """The most urgent tier that any reason calls for. A referral lists all its findings, the worst first."""
    tier = min((tier for tier, _ in reasons), key=RANKS.__getitem__)
    shown = (Tier.URGENT, Tier.REFER) if tier is Tier.URGENT else (tier,)
    words = dict.fromkeys(text for level in shown for text in sorted(why for of, why in reasons if of is level))
    worst = worst_findings(photographs)
    return Placement(tier, "; ".join(words), _severity(photographs), worst.grade, worst.dme)


def _severity(photographs: Sequence[Photograph]) -> float:
    return max((p.severity for p in photographs if p.severity is not None), default=0.0)


def _findings(photographs: Sequence[Photograph]) -> Iterator[_Reason]:
    for side in (*_SIDES, None):
        eye = worst_findings(p for p in photographs if p.eye is side)
        if not (eye.flagged or eye.referable):
            continue
        words = []
        if eye.flagged and (eye.grade or 0) < Grade.SEVERE_NPDR:
            words.append("suspected severe NPDR or PDR")
        elif eye.grade is not None and eye.grade >= Grade.MODERATE_NPDR:
            words.append(GRADE_NAMES[eye.grade])
        if eye.dme:
            words.append(f"DME risk {eye.dme:d}")
        where = f"{side} eye" if side else "side unknown"
        yield Tier.URGENT if eye.flagged else Tier.REFER, f"{where}: {', '.join(words) or 'suspected referable DR'}"


def _concerns(concerns: Sequence[Concern]) -> Iterator[_Reason]:
    for concern in concerns:
        yield Tier.URGENT if concern is Concern.SUDDEN_LOSS else Tier.REFER, str(concern)


def _unfinished(photographs: Sequence[Photograph]) -> Iterator[_Reason]:
    """Files that could still hold a finding, however good the other photographs are."""
    for photograph in photographs:
        if photograph.pending:
            yield Tier.UNGRADABLE, PENDING
        elif photograph.status is Status.FAILED:
            yield Tier.UNGRADABLE, "file failed"


def _gaps(photographs: Sequence[Photograph], absent: frozenset[Laterality]) -> Iterator[_Reason]:
    """Why the finished photographs do not show both eyes."""
    if any(p.pending for p in photographs):
        return
    if any(p.side_in_conflict for p in photographs):
        yield Tier.UNGRADABLE, "side in conflict"
    if len(absent) == len(_SIDES):
        yield Tier.UNGRADABLE, "both eyes recorded as absent"
    for side in _SIDES:
        own = [p for p in photographs if p.eye is side]
        if side in absent:
            if any(p.status in (Status.GRADED, Status.UNGRADABLE) for p in own):
                yield Tier.UNGRADABLE, f"side in conflict: the {side} eye is recorded as absent but was photographed"
        elif not worst_findings(own).gradable:
            yield Tier.UNGRADABLE, _why_not_gradable(side, own, photographs)


def _why_not_gradable(side: Laterality, own: Sequence[Photograph], photographs: Sequence[Photograph]) -> str:
    if any(p.side_in_conflict for p in own):
        return "side in conflict"
    if poor := [p.reason for p in own if p.status is Status.UNGRADABLE]:
        return f"{side} eye: poor photograph ({min(poor)})"
    if any(p.status is Status.GRADED for p in own):
        return f"{side} eye: poor photograph (macula not in view)"
    if any(p.status is Status.FAILED for p in own):
        return "file failed"
    if any(p.eye is None and p.status in (Status.GRADED, Status.UNGRADABLE) for p in photographs):
        return "side unknown"
    return f"{side} eye missing" + (" (file rejected)" if own else "")


def _read_eyes(reading: Reading) -> Iterator[str]:
    for side, eye in reading.eyes.items():
        words = [str(eye.gradability) if eye.grade is None else GRADE_NAMES[eye.grade]]
        if eye.dme:
            words.append(f"DME risk {eye.dme:d}")
        if eye.treatment:
            words.append(f"treated and {eye.treatment}")
        yield f"{side} eye: {', '.join(words)}"
