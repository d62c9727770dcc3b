"""The order of the worklist."""

from retinaq.shared.domain import Tier

RANKS = {Tier.URGENT: (0,), Tier.REFER: (1, 2), Tier.UNGRADABLE: (3,), Tier.AUDIT: (4,), Tier.CLEAR: (5,)}
"""Sort keys of the worklist. The first of `refer` is for DME risk 2."""

REVIEWED_RANK = 10
"""Added to the rank of a reviewed episode, so that one index serves both the worklist and the archive."""


def is_below(tier: Tier, other: Tier) -> bool:
    return RANKS[tier] > RANKS[other]


def most_urgent(*tiers: Tier) -> Tier:
    return min(tiers, key=RANKS.__getitem__, default=Tier.CLEAR)


def short_of_clear(tier: Tier) -> Tier:
    """The tier of a case that must come before a reader."""
    return most_urgent(tier, Tier.AUDIT)
