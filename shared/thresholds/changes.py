"""Changing a camera's thresholds. Each change is a row of `calibrations` and a new version of the profile."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from retinaq.shared.assessment import Thresholds
from retinaq.shared.cameras.profiles import add_profile, current_profile
from retinaq.shared.database.calibrations import Cause, calibrations
from retinaq.shared.database.cameras import cameras
from retinaq.shared.database.columns import now
from retinaq.shared.thresholds.in_force import SETTINGS, Setting, Settings, settings_of
from retinaq.shared.thresholds.report import Proposal, Standing, Verdict

type Calibration = Row[Any]

_SAID_FOR = timedelta(days=14)
_MERGED = "Two cameras were merged, and each threshold is now the lower of their two."


def lock_settings(connection: Connection, camera_id: int) -> Settings:
    """Storing a result takes the same lock, so none is decided under thresholds that have just been replaced."""
    connection.execute(select(cameras.c.id).where(cameras.c.id == camera_id).with_for_update(key_share=True)).one()
    return settings_of(current_profile(connection, camera_id))


def record(
    connection: Connection, camera_id: int, model: str, cause: Cause, proposal: Proposal, **more: object
) -> Calibration:
    row = {"camera_id": camera_id, "model": model, "cause": cause, "proposal": proposal.model_dump(mode="json")}
    return connection.execute(insert(calibrations).values(row | more).returning(calibrations)).one()


def activate(connection: Connection, calibration: Calibration) -> Calibration:
    proposal = Proposal.model_validate(calibration.proposal)
    replaced = _put_in_force(connection, calibration, proposal.after.thresholds)
    return _mark(connection, calibration, activated_at=now(), replaced=replaced and replaced.model_dump())


def undo(connection: Connection, calibration: Calibration) -> Calibration:
    _put_in_force(connection, calibration, calibration.replaced and Thresholds(**calibration.replaced))
    return _mark(connection, calibration, undone_at=now())


def latest_change(connection: Connection, camera_id: int, model: str) -> Calibration | None:
    """The one whose thresholds hold."""
    own = select(calibrations).where(calibrations.c.camera_id == camera_id, calibrations.c.model == model)
    standing = own.where(calibrations.c.activated_at.is_not(None), calibrations.c.undone_at.is_(None))
    return connection.execute(standing.order_by(calibrations.c.activated_at.desc()).limit(1)).first()


def recent_lowerings(connection: Connection, which_cameras: ColumnElement[bool]) -> Sequence[Calibration]:
    """Those that nobody asked for, of which staff are told. Each has its camera's `name`."""
    lately = calibrations.c.activated_at > now() - _SAID_FOR
    standing = (calibrations.c.cause == Cause.MISSES, lately, calibrations.c.undone_at.is_(None), which_cameras)
    found = select(calibrations, cameras.c.name).join(cameras).where(*standing)
    return connection.execute(found.order_by(calibrations.c.id)).all()


def note_moved_photographs(connection: Connection, camera_id: int) -> None:
    """Photographs that another camera's thresholds decided are now this one's, whose own may be lower."""
    for model in settings_of(current_profile(connection, camera_id)):
        if change := latest_change(connection, camera_id, model):
            _mark(connection, change, owes_triage=True)


def merge_thresholds(connection: Connection, kept_id: int, gone_id: int) -> None:
    """Neither camera's readings vouch for a raise on the other's photographs, and misses on either still count."""
    kept, gone = lock_settings(connection, kept_id), lock_settings(connection, gone_id)
    for model, ours, theirs in pairs(kept, gone):
        if ours != theirs:
            lowest = Setting(camera=ours.camera.lowest_with(theirs.camera), model=ours.model)
            activate(connection, record(connection, kept_id, model, Cause.MERGE, unfitted(ours, lowest, _MERGED)))


def pairs(ours: Settings, theirs: Settings) -> Iterator[tuple[str, Setting, Setting]]:
    """For each model that either knows. The other has the model's own thresholds."""
    for model, setting in (theirs | ours).items():
        plain = Setting(camera=setting.model, model=setting.model)
        yield model, ours.get(model, plain), theirs.get(model, plain)


def unfitted(before: Setting, after: Setting, explanation: str) -> Proposal:
    """For thresholds that come from somewhere else than this camera's readings."""
    return Proposal(
        verdict=Verdict.BETTER,
        explanation=explanation,
        model_thresholds=after.model,
        before=Standing(thresholds=before.camera),
        after=Standing(thresholds=after.camera),
    )


def _put_in_force(connection: Connection, calibration: Calibration, thresholds: Thresholds | None) -> Thresholds | None:
    """None stands for the model's own. Returns those that held until now."""
    own = Proposal.model_validate(calibration.proposal).model_thresholds
    assert own is not None
    settings = lock_settings(connection, calibration.camera_id)
    before = settings.pop(calibration.model, None)
    if thresholds not in (None, own):
        settings[calibration.model] = Setting.model_validate({"camera": thresholds, "model": own})
    add_profile(connection, calibration.camera_id, "thresholds", thresholds=SETTINGS.dump_python(settings, mode="json"))
    # After a merge, the other camera's patients were cleared under other thresholds than either of these.
    if calibration.cause is Cause.MERGE or (before.camera if before else own).exceeds(thresholds or own):
        _mark(connection, calibration, owes_triage=True)
    return before.camera if before else None


def _mark(connection: Connection, calibration: Calibration, **values: object) -> Calibration:
    marking = update(calibrations).where(calibrations.c.id == calibration.id).values(values)
    return connection.execute(marking.returning(calibrations)).one()
