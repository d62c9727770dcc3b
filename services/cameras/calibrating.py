"""Checking a camera's thresholds, and what an administrator may then do with the answer."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection, select

from retinaq.services.cameras.listing import find_camera
from retinaq.services.http import audit
from retinaq.services.http.roles import Caller
from retinaq.shared.assessment import Thresholds
from retinaq.shared.database.calibrations import Cause, calibrations
from retinaq.shared.refusal import Conflict, NotFound
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.thresholds import changes
from retinaq.shared.thresholds.proposal import count, lowered, propose
from retinaq.shared.thresholds.records import Records, load_records
from retinaq.shared.thresholds.report import Proposal, Verdict
from retinaq.shared.thresholds.triage_again import triage_again
from retinaq.shared.triage.episode import load_rules
from retinaq.shared.triage.programme import Rules

_SHOWN = 50
_NO_SCORES = Proposal(
    verdict=Verdict.TOO_FEW,
    explanation="None of this camera's photographs has been graded by this version's default method yet.",
)
_CHECK_AGAIN = "Check this camera again."


class Calibration(Proposal):
    id: int
    camera_id: int
    model: str = Field(description="The version whose scores it is for. No other model uses it.")
    cause: Cause
    created_at: datetime
    activated_at: datetime | None
    undone_at: datetime | None
    raised_patients: int = Field(description="Unread patients whose tier it raised")

    @classmethod
    def of(cls, row: changes.Calibration) -> "Calibration":
        return cls.model_validate(row._asdict() | row.proposal)


def list_calibrations(connection: Connection, camera_id: int) -> list[Calibration]:
    """The latest that held at some time, and the last one that did not, newest first."""
    own = select(calibrations).where(calibrations.c.camera_id == camera_id).order_by(calibrations.c.id.desc())
    held = connection.execute(own.where(calibrations.c.activated_at.is_not(None)).limit(_SHOWN)).all()
    offered = connection.execute(own.where(calibrations.c.activated_at.is_(None)).limit(1)).all()
    return sorted(map(Calibration.of, [*held, *offered]), key=lambda each: -each.id)


def check(backend: Backend, caller: Caller, camera_id: int) -> Calibration:
    with backend.database.read() as connection:
        camera = find_camera(connection, caller, camera_id)
        records, rules = load_records(connection, camera.id), load_rules(connection)
    proposal = propose(records.patients(), records.model_thresholds, rules) if records else _NO_SCORES
    with backend.database.write() as connection:
        return Calibration.of(
            changes.record(connection, camera.id, records.model if records else "", Cause.CHECK, proposal)
        )


def activate(backend: Backend, caller: Caller, camera_id: int, calibration_id: int) -> Calibration:
    """A second click changes nothing, and nor does a calibration that is `no better`."""
    if not backend.settings.learn_cameras:
        raise Conflict("This server grades by the model alone, since RETINAQ_LEARN_CAMERAS is false.")
    with backend.database.read() as connection:
        _find(connection, caller, camera_id, calibration_id)
        records, rules = load_records(connection, camera_id), load_rules(connection)
    with backend.database.write() as connection:
        settings = changes.lock_settings(connection, camera_id)
        row, site_id = _find(connection, caller, camera_id, calibration_id)
        found = Calibration.of(row)
        if found.undone_at:
            raise Conflict(f"This calibration has been undone. {_CHECK_AGAIN}")
        if found.verdict is Verdict.TOO_FEW:
            raise Conflict(f"There is nothing to activate. {found.explanation}")
        if found.verdict is Verdict.BETTER and not found.activated_at:
            if records is None or records.model != found.model:
                raise Conflict(f"Another model has graded this camera since this check. {_CHECK_AGAIN}")
            in_force = records.in_force_by(settings)
            if not _is_overtaken(found, in_force):
                _refuse_stale_raise(found, in_force, records, rules)
                changes.activate(connection, row)
                _log(connection, "activate-thresholds", site_id, found)
    return _after_triage(backend, calibration_id)


def undo(backend: Backend, caller: Caller, camera_id: int, calibration_id: int) -> Calibration:
    with backend.database.read() as connection:
        row, _ = _find(connection, caller, camera_id, calibration_id)
        records, rules = load_records(connection, camera_id), load_rules(connection)
    if records and records.model == row.model and row.activated_at and not row.undone_at:
        restored = Thresholds(**row.replaced) if row.replaced else records.model_thresholds
        if restored.exceeds(records.in_force) and (
            again := lowered(records.patients(restored), records.model_thresholds, rules)
        ):
            raise Conflict(f"The earlier thresholds miss too many. {again.explanation} Amend any wrong reading first.")
    with backend.database.write() as connection:
        changes.lock_settings(connection, camera_id)
        row, site_id = _find(connection, caller, camera_id, calibration_id)
        if not row.undone_at:
            latest = changes.latest_change(connection, camera_id, row.model)
            if latest is None or latest.id != row.id:
                raise Conflict("Only the change that holds now can be undone. Reload the page to see it.")
            changes.undo(connection, row)
            _log(connection, "undo-thresholds", site_id, Calibration.of(row))
    return _after_triage(backend, calibration_id)


def _find(
    connection: Connection, caller: Caller, camera_id: int, calibration_id: int
) -> tuple[changes.Calibration, int]:
    """With its camera's site."""
    camera = find_camera(connection, caller, camera_id)
    own = select(calibrations).where(calibrations.c.id == calibration_id, calibrations.c.camera_id == camera.id)
    if camera.id != camera_id or (row := connection.execute(own).first()) is None:
        raise NotFound("This camera has no such calibration.")
    return row, camera.site_id


def _is_overtaken(found: Calibration, in_force: Thresholds) -> bool:
    """Whether it only lowers, and the thresholds have fallen as far by themselves since the check."""
    before, after = found.before.thresholds, found.after.thresholds
    return before is not None and after is not None and not (after.exceeds(before) or in_force.exceeds(after))


def _refuse_stale_raise(found: Calibration, in_force: Thresholds, records: Records, rules: Rules) -> None:
    """Lowering is safe whatever has happened since the check. Raising is not."""
    after = found.after.thresholds
    if after is None or not after.exceeds(in_force):
        return
    if in_force != found.before.thresholds:
        raise Conflict(f"This camera's thresholds have changed since this check. {_CHECK_AGAIN}")
    if count(records.patients(), after).missed > found.counts.missed:
        raise Conflict(f"Since this check, readers have found another patient whom it would miss. {_CHECK_AGAIN}")
    aims = [(found.after.sensitivity, rules.referable_sensitivity)] * (after.referable > in_force.referable)
    aims += [(found.after.severe_sensitivity, rules.severe_sensitivity)] * (after.flagged > in_force.flagged)
    if any(estimate and estimate.value < target for estimate, target in aims):
        raise Conflict(f"The programme's target has been raised since this check. {_CHECK_AGAIN}")


def _log(connection: Connection, action: str, site_id: int, found: Calibration) -> None:
    audit.record(connection, action, site_id=site_id, detail={"camera": found.camera_id, "calibration": found.id})


def _after_triage(backend: Backend, calibration_id: int) -> Calibration:
    triage_again(backend.database, calibration_id)
    with backend.database.read() as connection:
        return Calibration.of(connection.execute(select(calibrations).where(calibrations.c.id == calibration_id)).one())
