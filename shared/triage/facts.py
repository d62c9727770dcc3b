"""All that is known of one episode, and which of its readings still hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property

from retinaq.shared.domain import Tier
from retinaq.shared.triage.care import Course
from retinaq.shared.triage.evidence import Concern, History, Photograph
from retinaq.shared.triage.findings import Finding
from retinaq.shared.triage.marks import OwnRecall, Presence
from retinaq.shared.triage.reading import ATTENDED, OtherFinding, Outcome, Review, State, most_pressing


class Referral(Course):
    id: int
    episode_id: int
    review_id: int
    due_on: date
    closed_at: datetime | None


def counting_referral(referrals: Sequence[Referral]) -> Referral | None:
    """Of one episode's: the open one, or else the last that was not withdrawn."""
    kept = [referral for referral in referrals if referral.outcome is not Outcome.WITHDRAWN]
    return max(kept, key=lambda referral: (referral.outcome is Outcome.OPEN, referral.id), default=None)


@dataclass(frozen=True)
class Facts:
    photographs: Sequence[Photograph]
    screened_on: date
    waiting_from: date
    """The day on which it joined the worklist, or would join it."""
    history: History = field(default_factory=History)
    findings: Sequence[Finding] = ()
    """On its photographs, in whichever episode they were read."""
    reviews: Sequence[Review] = ()
    decision_id: int | None = None
    read_round: int = 1
    referrals: Sequence[Referral] = ()
    referable_before: bool = False
    referable_elsewhere: bool = False
    """As `referable_before`, in a record that the programme-wide ID links."""
    drawn_for_audit: bool = False
    told_otherwise: bool = False
    """Whether the patient has a slip, a letter or a message that did not clear them."""
    disputed: bool = False
    """Whether a reading that was made on a laptop waits for a clinician at the centre."""
    held_tier: Tier | None = None
    """The tier that it had before a laptop's correction, which it keeps until a clinician has agreed."""
    presence: Presence = field(default_factory=Presence)
    own_recall: OwnRecall | None = None

    def review(self, review_id: int | None) -> Review | None:
        return next((review for review in self.reviews if review.id == review_id), None)

    def before_reads(self) -> "Facts":
        """What a blind reader may know: nothing of the reads under way, and no referral."""
        withheld = {read.id for read in self.under_way}
        reviews = [review for review in self.reviews if review.id not in withheld]
        findings = [finding for finding in self.findings if finding.review_id not in withheld]
        return replace(self, reviews=reviews, findings=findings, referrals=())

    @cached_property
    def standing(self) -> Review | None:
        """The last decision, unless a photograph that it covered has left or has changed sides."""
        last = self.review(self.decision_id)
        return None if last is None or last.reading.seen.was_corrected(self.photographs) else last

    @cached_property
    def under_way(self) -> list[Review]:
        """The reads that await another. After a correction they begin again."""
        reads = [review for review in self.reviews if review.read_round == self.read_round]
        return [] if any(read.reading.seen.was_corrected(self.photographs) for read in reads) else reads

    @cached_property
    def carried(self) -> list[Finding]:
        """Findings whose reading does not hold here as a whole. They can raise the episode, and never clear it."""
        holding = {review.id for review in (self.standing, *self.under_way) if review}
        return [finding for finding in self.findings if finding.review_id not in holding]

    @cached_property
    def unread(self) -> list[Photograph]:
        """The photographs for which no decision stands, and so the model speaks."""
        if self.standing is None:
            return list(self.photographs)
        later = {p.id for p in self.standing.reading.seen.unread(self.photographs)}
        later |= {finding.photograph for finding in self.carried}
        return [p for p in self.photographs if p.id in later]

    @cached_property
    def new_concerns(self) -> list[Concern]:
        known = self.standing.reading.seen.concerns if self.standing else ()
        return [concern for concern in self.history.concerns if concern not in known]

    @property
    def is_all_read(self) -> bool:
        return self.standing is not None and not (self.unread or self.new_concerns)

    @cached_property
    def unexplained_referral(self) -> Referral | None:
        """An unmet referral that no reading here calls for. A merge can bring one, and only a reader may end it."""
        read = [review.reading.action for review in (self.standing, *self.under_way) if review]
        explained, referral = most_pressing(*read, *(finding.action for finding in self.carried)), self.referral
        unmet = referral is not None and referral.outcome not in ATTENDED and explained.is_milder_than(referral.action)
        return referral if unmet else None

    @cached_property
    def final(self) -> Review | None:
        """The decision, if it covers all that there is."""
        return self.standing if self.is_all_read and not (self.unexplained_referral or self.held_tier) else None

    @property
    def state(self) -> State:
        if self.under_way:
            return State.SECOND_READ if len(self.under_way) == 1 else State.ARBITRATION
        return State.REVIEWED if self.final and not self.disputed else State.UNREAD

    @cached_property
    def referral(self) -> Referral | None:
        return counting_referral(self.referrals)

    @cached_property
    def earlier_reviews(self) -> list[Review]:
        """Its own reviews that still speak for some photograph, other than the reads under way."""
        speaking = {finding.review_id for finding in self.carried}
        return [review for review in self.reviews if review is self.standing or review.id in speaking]

    @cached_property
    def other_findings(self) -> tuple[OtherFinding, ...]:
        """Those that stand, other than from the reads under way."""
        noted = {found for finding in self.carried for found in finding.other_findings}
        noted.update(self.standing.other_findings if self.standing else ())
        return tuple(found for found in OtherFinding if found in noted)
