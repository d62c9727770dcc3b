"""A camera's dust, for people: a white card as the camera would photograph it, with the marks made darker."""

import io
from collections.abc import Iterable

from PIL import Image, ImageChops, ImageDraw

from retinaq.shared.cameras.profiles import PATTERN_PICTURE
from retinaq.shared.refusal import NotFound
from retinaq.shared.runtime.store import MissingObject, Store, unbundle

_SIDE = 1024
_BORDER, _CARD = 60, 245


def dust_picture(store: Store, marks_key: str | None, patterns: Iterable[int]) -> bytes:
    """A PNG file."""
    picture = Image.new("L", (_SIDE, _SIDE), _BORDER)
    ImageDraw.Draw(picture).ellipse((0, 0, _SIDE - 1, _SIDE - 1), _CARD)
    try:
        kept = unbundle(store.get(marks_key)) if marks_key else {}
    except MissingObject:
        raise NotFound("The store has lost this camera's marks. They will be learned again.") from None
    for index in patterns:
        pattern = Image.open(io.BytesIO(kept[PATTERN_PICTURE.format(index)]), formats=["PNG"])
        picture = ImageChops.multiply(picture, pattern)
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
