"""How many of the patients who were referred got to a hospital, and what came of it."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, func, select

from retinaq.services.worklist.referrals import IS_ESCALATED
from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Grade
from retinaq.shared.triage.care import HospitalTreatment
from retinaq.shared.triage.reading import ATTENDED, Action, Outcome

_LEFT, _RIGHT = referrals.c["hospital_left_grade", "hospital_right_grade"]
_COUNTED = {
    "booked": referrals.c.appointment_on.is_not(None),
    "missed": referrals.c.missed,
    "graded_at_hospital": _LEFT.is_not(None) | _RIGHT.is_not(None),
    "confirmed": (Grade.MODERATE_NPDR.value <= _LEFT) | (Grade.MODERATE_NPDR.value <= _RIGHT),
    "awaiting_treatment": referrals.c.treatment == HospitalTreatment.PLANNED.value,
    "escalated": IS_ESCALATED,
}


class Pathway(BaseModel):
    """Each screening's referral counts once."""

    referred: int = 0
    booked: int = Field(0, description="With an appointment")
    missed: int = Field(0, description="Did not come to their last appointment")
    attended: int = Field(0, description="Seen or treated")
    graded_at_hospital: int = 0
    confirmed: int = Field(0, description="Of those, with moderate NPDR or worse in an eye")
    awaiting_treatment: int = 0
    treated: int = 0
    escalated: int = Field(0, description="Urgent, and still unreachable")


def referral_figures(
    connection: Connection, within: Sequence[ColumnElement[bool]]
) -> tuple[dict[Outcome, int], dict[Action, Pathway]]:
    """The referrals by outcome, with those that were withdrawn, and the others by kind."""
    counts = (func.count().filter(holds).label(name) for name, holds in _COUNTED.items())
    groups = referrals.c["outcome", "action"]
    grouped = select(*groups, func.count().label("referred"), *counts).where(*within).group_by(*groups)
    # The sums keep SQLite on the index of referred episodes, so that it reads none of their rows.
    current = (referrals.c.id == episodes.c.referral_id + 0) & (referrals.c.episode_id + 0 == episodes.c.id + 0)
    standing = grouped.join_from(episodes, referrals, current).where(
        episodes.c.referral_id > 0, referrals.c.outcome != Outcome.WITHDRAWN.value
    )
    withdrawn = grouped.join_from(referrals, episodes).where(referrals.c.outcome == Outcome.WITHDRAWN.value)
    outcomes = dict.fromkeys(Outcome, 0)
    kinds = {action: Counter[str]() for action in Action if action is not Action.RECALL}
    for row in (*connection.execute(standing), *connection.execute(withdrawn)):
        outcomes[row.outcome] += row.referred
        if row.outcome != Outcome.WITHDRAWN:
            kinds[row.action].update({name: getattr(row, name) for name in ("referred", *_COUNTED)})
            kinds[row.action]["attended"] += row.referred * (row.outcome in ATTENDED)
            kinds[row.action]["treated"] += row.referred * (row.outcome == Outcome.TREATED)
    return outcomes, {action: Pathway(**found) for action, found in kinds.items()}
