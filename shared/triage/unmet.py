"""Referrals that whoever next meets the patient must know of."""

from collections.abc import Collection

from sqlalchemy import Connection, exists, select

from retinaq.shared.database.clinic import referrals
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.triage.reading import Action, Outcome

IS_UNDER_WAY = (referrals.c.outcome == Outcome.OPEN.value) | (
    (referrals.c.outcome == Outcome.UNREACHABLE.value) & (referrals.c.action == Action.IMMEDIATE.value)
)
"""An urgent patient who could not be reached has still to be sent, once they are found."""

_other, _linked = episodes.alias(), patients.alias()
_REFERRED = exists().where(_other.c.id != episodes.c.id, referrals.c.id == _other.c.referral_id, IS_UNDER_WAY)
_REFERRED_BEFORE = (
    select(episodes.c.id)
    .join(patients)
    .where(
        _REFERRED.where(_other.c.patient_id == patients.c.id)
        | _REFERRED.where(_linked.c.link == patients.c.link, _other.c.patient_id == _linked.c.id)
    )
)


def referred_from_other_screenings(connection: Connection, episode_ids: Collection[int]) -> set[int]:
    """Those of these episodes whose patient has such a referral in another, at any site."""
    return set(connection.scalars(_REFERRED_BEFORE.where(episodes.c.id.in_(episode_ids))))
