"""What a camera's next profile holds, from what it had and what has just been learned."""

from collections.abc import Sequence

from retinaq.workers.cameras.depths import JUDGES
from retinaq.workers.cameras.learning import Learned
from retinaq.workers.cameras.marks import Pattern, Window, are_near, places_in

_WORTH_A_VERSION = 0.035  # a fainter mark is found in one sample and missed in the next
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


def _lacks(these: Sequence[Pattern], others: Sequence[Pattern], window: Window) -> bool:
    """Whether the others have a mark that matters, where these have none."""
    plain = [other.only((other.depths > _WORTH_A_VERSION).nonzero()[0]) for other in others]
    return not are_near(places_in(window, plain), places_in(window, these)).all()


def _is_among(pattern: Pattern, others: Sequence[Pattern], window: Window) -> bool:
    deepest = places_in(window, [pattern])[:JUDGES]
    return bool(len(deepest) and are_near(deepest, places_in(window, others)).mean() >= _LEARNED_AGAIN)
