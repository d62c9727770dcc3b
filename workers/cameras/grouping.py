"""Which spots are marks, and which photographs show them.

Not every photograph need show the same dust: the sensor may have been cleaned, two cameras may share a frame size, and
an exporter may mirror one eye. So spots are grouped by the photographs that show them.
"""

from typing import NamedTuple

import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.cameras.depths import SHOWN, Depths, share_shown

FEWEST_SHOWING = 12
_FEWEST_WITHOUT = 8
_FAINTEST = 0.012
_MATTERS = 0.02  # a group whose marks are all fainter is not worth grading anything again for
_PLAIN, _LESSER = 5, 4.5  # standard errors: of the marks that found a group, and of those that join it
_SEEDS = 12
_SAME_PHOTOGRAPHS = 0.85


class Group(NamedTuple):
    showing: Array  # whether each photograph shows it
    members: Array  # whether each spot is one of its marks


def find_groups(depths: Depths, fewest_showing: int = FEWEST_SHOWING) -> list[Group]:
    """First those that some photographs lack, each grown from a deep spot, and then what nearly all of them show."""
    free, level = np.ones(depths.round.shape[1], bool), np.sort(depths.round, axis=0)[-fewest_showing]
    groups: list[Group] = []

    def grow(showing: Array, *, apart: bool) -> None:
        if group := _settle(depths, showing, free, fewest_showing, apart=apart):
            free[group.members] = False
            alike = [other for other in groups if (other.showing == group.showing).mean() >= _SAME_PHOTOGRAPHS]
            if alike:
                alike[0].members[group.members] = True
            else:
                groups.append(group)

    seeds = np.argsort(-level)
    for _ in range(_SEEDS):
        if len(seeds := seeds[free[seeds]]):
            grow(depths.round[:, seeds[0]] > level[seeds[0]] / 2, apart=True)
            seeds = seeds[1:]
    grow(np.ones(len(depths.round), bool), apart=False)
    return groups


def are_plain(depths: Depths) -> Array:
    """Whether each spot is round in most of these photographs, and too steady from eye to eye to be chance."""
    depth = np.median(depths.usual, axis=0)
    return np.asarray((_steadiness(depths.usual, depth) > _PLAIN) & (np.median(depths.round, axis=0) > depth / 2))


def _settle(depths: Depths, showing: Array, free: Array, fewest_showing: int, *, apart: bool) -> Group | None:
    """Take by turns the marks that these photographs share, and the photographs that show those marks.

    Among a thousand spots, some photographs share a few by chance. So only plain marks choose the photographs, and
    lesser ones join when that choice has been made. With `apart`, the marks must be missing from the other
    photographs, and one more is asked for, since the spot that chose the first photographs is bound to be among them.
    """
    for _ in range(4):
        if showing.sum() < fewest_showing or (apart and (~showing).sum() < _FEWEST_WITHOUT):
            return None
        own = Depths(*(part[showing] for part in depths))
        depth = np.median(own.usual, axis=0)
        open_to = free & (np.median(depths.usual[~showing], axis=0) < depth / 4) if apart else free
        plain = open_to & are_plain(own)
        if plain.sum() < 2 + apart or depth[plain].max() < _MATTERS:
            return None
        chosen, showing = showing, share_shown(depths.usual[:, plain], depth[plain]) >= SHOWN
        if (chosen == showing).all():
            break
    is_round = np.median(own.by_direction, axis=0).min(axis=-1) > depth / 2  # unlike the vessels' trunks
    return Group(chosen, plain | (open_to & is_round & (_steadiness(own.usual, depth) > _LESSER)))


def _steadiness(depths: Array, median: Array) -> Array:
    """Each spot's median depth in standard errors, or 0 if it is too faint to matter."""
    scatter = 1.48 * np.median(np.abs(depths - median), axis=0)
    return np.asarray((median > _FAINTEST) * median / (1.25 * np.maximum(scatter, 0.005) / np.sqrt(len(depths))))
