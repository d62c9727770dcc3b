"""What a laptop tells of its own results. The centre grades afresh, under another profile or other thresholds."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, exists, select

from retinaq.services.sync.schemas import File, SentCaution
from retinaq.shared.cameras.regrading import called_for
from retinaq.shared.database.clinic import papers
from retinaq.shared.domain import Caution, Method, Tier
from retinaq.shared.triage.decision import Advice
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.tiers import most_urgent


def to_send(
    connection: Connection, episode_id: int, photographs: Sequence[Photograph], files: Mapping[int, File]
) -> list[SentCaution]:
    """They hold the centre's grade to the same limits as a regrade under a new profile."""
    told_otherwise = exists().where(papers.c.episode_id == episode_id, papers.c.advice != Advice.RECALL.value)
    sent = []
    for photograph in photographs:
        tier, caution = _gravest_tier(photograph), photograph.caution
        if tier is Tier.URGENT:
            caution = Caution.FLAGGED_ON_A_LAPTOP
        elif tier is Tier.REFER and not caution and connection.scalar(select(told_otherwise)):
            caution = Caution.SLIP_ON_A_LAPTOP
        if caution:
            sent.append(SentCaution(file=files[int(photograph.id)], caution=caution))
    return sent


def _gravest_tier(photograph: Photograph) -> Tier:
    if photograph.method is not Method.DEFAULT:
        return Tier.CLEAR
    return most_urgent(called_for(photograph), photograph.tier_before_profile or Tier.CLEAR)
