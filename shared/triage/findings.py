"""What a reading says of each photograph. That stays with the photograph, wherever it is moved."""

from collections.abc import Iterator, Sequence
from datetime import date

from retinaq.shared.domain import Laterality, Tier
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.reading import Action, EyeReading, Frozen, OtherFinding, Review, most_pressing, tier_of
from retinaq.shared.triage.recommendation import action_for_eye, action_for_others, recommend


class Finding(Frozen):
    """It holds no word of the patient's and no note, so it can pass to another patient and outlast an erasure."""

    photograph: str
    review_id: int
    read_on: date
    acted_on: bool
    """False for a read that awaited another, and so opened no referral."""
    side: Laterality | None = None
    """Set when it may be of another eye than the photograph's own."""
    eye: EyeReading
    other_findings: tuple[OtherFinding, ...] = ()
    action: Action
    """What it calls for in any patient, whatever their history."""

    @property
    def tier(self) -> Tier:
        return tier_of(self.action, [self.eye], self.other_findings)

    def stored(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude={"photograph"}, exclude_defaults=True)

    def side_on(self, photograph: Photograph) -> Laterality | None:
        return self.side or photograph.shown_side


def findings_of(review: Review, photographs: Sequence[Photograph], *, acted_on: bool) -> Iterator[Finding]:
    """An eye's finding goes on each photograph that was shown for it.

    What cannot be laid to one photograph goes on them all: other findings, an eye that was graded without a
    photograph, and a referral that the reader made more pressing than the findings called for.
    """
    reading = review.reading
    read = [p for p in photographs if p.id in reading.seen.sides]
    called_for = recommend(reading.eyes, review.other_findings, photographs, reading.seen.concerns)
    chosen = reading.action if reading.action.refers and called_for.is_milder_than(reading.action) else Action.RECALL
    for_all = most_pressing(action_for_others(review.other_findings), chosen)
    for side, eye in reading.eyes.items():
        own = [p for p in read if p.shown_side in (side, None)]
        action = most_pressing(action_for_eye(eye, own), for_all)
        for photograph in own or (read if eye.referable else []):
            yield Finding(
                photograph=photograph.id,
                review_id=review.id,
                read_on=review.read_on,
                acted_on=acted_on,
                side=None if photograph.shown_side is side else side,
                eye=eye,
                other_findings=review.other_findings,
                action=action,
            )
