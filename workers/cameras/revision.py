"""What a camera's next profile holds, from what it had and what has just been learned."""

from collections.abc import Sequence

import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.cameras.depths import JUDGES
from retinaq.workers.cameras.learning import Learned
from retinaq.workers.cameras.marks import Pattern, Window, are_near, places_in

_FAINT, _ALONE, _AMONG = 0.035, 0.1, 10
_LEARNED_AGAIN = 0.7  # of an old pattern's deepest marks
_MOST_PATTERNS = 8


def revise(old: Sequence[Pattern], old_current: Sequence[int], new: Learned, window: Window) -> Learned | None:
    """None if the old patterns will do. Those that are not seen any more stay, for photographs that come late."""
    shown = [old[index] for index in old_current if old[index].window.fits(window)]
    gone = [pattern for index, pattern in enumerate(new.patterns) if index not in new.current]
    now = [new.patterns[index] for index in new.current]
    changed = _lacks(shown, now, window) or _lacks(old, gone, window) or (now and _lacks(new.patterns, shown, window))
    if not (changed if old else new.patterns):
        return None
    past = [index for index, pattern in enumerate(old) if not _is_among(pattern, new.patterns, window)]
    past = past[: max(_MOST_PATTERNS - len(new.patterns), 0)]
    elsewhere = [
        len(new.patterns) + place
        for place, index in enumerate(past)
        if index in old_current and not old[index].window.fits(window)
    ]
    return Learned([*new.patterns, *(old[index] for index in past)], new.current + elsewhere, new.too_dirty)


def is_worth_a_version(depths: Array, known: int) -> bool:
    """Whether marks of these depths, come or gone, matter beside so many that are known.

    A faint one is found in one sample and missed in the next, and on a very dusty sensor some always are.
    """
    return bool((depths > _ALONE).any() or (depths > _FAINT).sum() > known // _AMONG)


def _lacks(these: Sequence[Pattern], others: Sequence[Pattern], window: Window) -> bool:
    """Whether the others have marks that matter, where these have none."""
    depths = np.concatenate([np.zeros(0), *(other.depths for other in others)])
    known = places_in(window, these)
    return is_worth_a_version(depths[~are_near(places_in(window, others), known)], len(known))


def _is_among(pattern: Pattern, others: Sequence[Pattern], window: Window) -> bool:
    deepest = places_in(window, [pattern])[:JUDGES]
    return bool(len(deepest) and are_near(deepest, places_in(window, others)).mean() >= _LEARNED_AGAIN)
