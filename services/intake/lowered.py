"""Whose word may lower a tier, and recording the tiers that a correction lowered."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from retinaq.services.http import audit
from retinaq.services.http.guard import Permission, caller
from retinaq.services.intake import batch_warnings
from retinaq.services.intake.problems import Kind, Problem
from retinaq.shared.domain import Tier
from retinaq.shared.register.corrections.mending import Lowered


def unconfirmed_sender(batch: Row[Any]) -> int | None:
    """The caller, if they speak for a laptop's batch and could not make the same correction on a case's page."""
    return caller().id if batch.from_laptop and not caller().may(Permission.CORRECT) else None


def audit_lowered(connection: Connection, site_id: int, lowered: Sequence[Lowered], **cause: object) -> None:
    for one in lowered:
        detail = one.model_dump(mode="json", include={"before", "after"}) | cause
        audit.record(connection, "lower-tier", episode_id=one.episode, site_id=site_id, detail=detail)


def report_lowered(connection: Connection, batch: Row[Any], lowered: Sequence[Lowered]) -> None:
    """After a batch's manifest or pattern has changed. Each alarm that fell also becomes one of its problems."""
    audit_lowered(connection, batch.site_id, lowered, batch=batch.id)
    problems = [
        Problem(kind=Kind.LOWERED_TIER, message=f"The manifest or the pattern has changed. {one}", patient=one.patient)
        for one in lowered
        if one.before in (Tier.URGENT, Tier.REFER)
    ]
    batch_warnings.add(connection, batch.id, problems)
