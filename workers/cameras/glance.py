"""A quick look at a few previews, to tell whether a camera's dust has changed and is worth learning again."""

from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg

from retinaq.shared.assessment import Frame
from retinaq.workers.arrays import Array
from retinaq.workers.cameras.grouping import Group, are_plain, find_groups
from retinaq.workers.cameras.marks import Pattern, Window, are_near, places_in
from retinaq.workers.cameras.planes import detail, lit_part
from retinaq.workers.cameras.revision import is_worth_a_version
from retinaq.workers.cameras.spots import SEARCH_SIDE, Point, depths_in, find_spots
from retinaq.workers.enhancement.field_of_view import Field

PREVIEWS = 24
_FEWEST_SHOWING = 10  # fewer than half, for the sake of a second camera behind the same frame size
_SUSPECTS = 80
_DEEP, _GONE = 0.05, 0.15  # a mark whose loss can be told, and the share of it that is then left
_CIRCLE = np.asarray(cv2.ellipse2Poly((500, 500), (500, 500), 0, 0, 360, 5)) / 1000  # a preview's outline is not kept


def preview_plane(preview: bytes, frame: Frame, window: Window) -> Array:
    grey = simplejpeg.decode_jpeg(preview, "GRAY", min_height=SEARCH_SIDE, min_width=SEARCH_SIDE)[..., 0]
    return detail(grey, lit_part(Field(grey, _CIRCLE, frame)), frame, window)


def has_changed(
    planes: Sequence[Array],
    window: Window,
    current: Sequence[Pattern],
    foveae: Sequence[Point],
    *,
    heed_new: bool = True,
) -> bool:
    """Whether the previews share spots that the `current` patterns lack, or lack a deep mark of theirs.

    A speck darkens a grey preview less than it does green, so learning will agree with what is found here.
    """
    if len(planes) < 2 * _FEWEST_SHOWING:
        return False
    known = places_in(window, current)
    for pattern in (pattern for pattern in current if pattern.window.fits(window)):
        deep = pattern.only(np.flatnonzero(pattern.depths > _DEEP))
        found = depths_in(planes, places_in(window, [deep])).usual
        showing = (found > _GONE * deep.depths).mean(axis=1) > 0.5 if found.size else []
        if np.sum(showing) >= _FEWEST_SHOWING:
            gone = np.median(found[showing], axis=0) < _GONE * deep.depths
            if is_worth_a_version(deep.depths[gone], len(known)):
                return True
    if not heed_new:
        return False
    spots = find_spots(planes, [_FEWEST_SHOWING], len(known) + _SUSPECTS, foveae)
    new = spots.depths.of_spots(~are_near(spots.places, known))
    groups = find_groups(new, _FEWEST_SHOWING)
    if current:  # a lone speck cannot be learned, but it can join others
        groups.append(Group(np.ones(len(planes), bool), are_plain(new)))
    depths = (np.median(new.usual[showing], axis=0)[members] for showing, members in groups)
    return any(is_worth_a_version(each, len(known)) for each in depths)
