"""Which of the people under one ID is meant. What may be either's is given to neither."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

from retinaq.shared.register.details import Details, differences, year_of_birth


def single_out(namesakes: Sequence[Row[Any]], details: Details) -> Row[Any] | None:
    """Of the records under an ID, the one that is meant beyond doubt.

    Details that point to nobody get a record that says no more than they do, and their like find it again.
    """
    fitting = [known for known in namesakes if not differences(known, details)]
    if len(fitting) == 1 and fitting[0].variant == 0:
        return fitting[0]
    said = marks(details)
    for known in fitting:
        if marks(known) == said and year_of_birth(known) == year_of_birth(details):
            return known
    # That only one record gives a sex is no sign that the others are of the other.
    telling = said - {"sex"} if len(fitting) > 1 else said
    shared = [len(marks(known) & telling) for known in fitting]
    most = max(shared, default=0)
    return fitting[shared.index(most)] if most and shared.count(most) == 1 else None


def marks(person: Any) -> set[str]:
    """Which of the particulars that tell people apart are known."""
    known = {name for name in ("name", "sex", "birth_date", "folder", "programme_id") if getattr(person, name)}
    return known | {"age"} if year_of_birth(person) else known
