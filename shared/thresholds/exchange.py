"""Thresholds between a laptop and its centre. As with readings, what raises alarms needs nobody's leave."""

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, select

from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.calibrations import Cause, calibrations
from retinaq.shared.database.results import results
from retinaq.shared.domain import Method
from retinaq.shared.thresholds import changes
from retinaq.shared.thresholds.in_force import Setting, Settings, settings_of
from retinaq.shared.thresholds.report import Proposal

_FROM_A_LAPTOP = "A laptop had lowered them for this camera."
_FROM_THE_CENTRE = "The centre had changed them for this camera."


class OwnChange(BaseModel):
    """Thresholds that a laptop set itself, and did not take from its centre."""

    model_config = ConfigDict(extra="forbid")

    model: str = Field(pattern=r"^\w{1,64}$")
    setting: Setting
    made_at: AwareDatetime


def latest_model(connection: Connection, camera_id: int) -> str | None:
    """The version that graded the camera's latest photograph by the default method."""
    graded = select(results.c.model).join(jobs, jobs.c.result_id == results.c.id).order_by(jobs.c.id.desc())
    return connection.scalar(graded.where(jobs.c.camera_id == camera_id, results.c.method == Method.DEFAULT).limit(1))


def own_change(connection: Connection, camera_id: int) -> OwnChange | None:
    """On a laptop."""
    model = latest_model(connection, camera_id) or ""
    setting = settings_of(current_profile(connection, camera_id)).get(model)
    change = changes.latest_change(connection, camera_id, model)
    if setting and change and change.cause is not Cause.PUSH:
        return OwnChange(model=model, setting=setting, made_at=change.activated_at)
    return None


def take_lower(connection: Connection, camera_id: int, sent: OwnChange) -> changes.Calibration | None:
    """At the centre. A change is taken once, so that pushing again does not reverse an administrator's undo."""
    ours = changes.lock_settings(connection, camera_id).get(sent.model)
    ours = ours or Setting(camera=sent.setting.model, model=sent.setting.model)
    same = select(calibrations.c.id).where(*_by_push(camera_id, sent.model), calibrations.c.created_at == sent.made_at)
    if not ours.camera.exceeds(sent.setting.camera) or connection.scalar(same):
        return None
    lowest = Setting(camera=ours.camera.lowest_with(sent.setting.camera), model=ours.model)
    proposal = changes.unfitted(ours, lowest, _FROM_A_LAPTOP)
    change = changes.record(connection, camera_id, sent.model, Cause.PUSH, proposal, created_at=sent.made_at)
    return changes.activate(connection, change)


def follow_centre(connection: Connection, camera_id: int, centres: Settings) -> list[changes.Calibration]:
    """On a laptop: take what the centre has changed since the last time. Otherwise the laptop's own stay."""
    taken = []
    for model, ours, theirs in changes.pairs(changes.lock_settings(connection, camera_id), centres):
        latest = select(calibrations.c.proposal).where(*_by_push(camera_id, model)).order_by(calibrations.c.id.desc())
        last = connection.scalar(latest.limit(1))
        if theirs.camera != (Proposal.model_validate(last).after.thresholds if last else theirs.model):
            proposal = changes.unfitted(ours, theirs, _FROM_THE_CENTRE)
            taken.append(
                changes.activate(connection, changes.record(connection, camera_id, model, Cause.PUSH, proposal))
            )
    return taken


def _by_push(camera_id: int, model: str) -> tuple[ColumnElement[bool], ...]:
    return calibrations.c.camera_id == camera_id, calibrations.c.model == model, calibrations.c.cause == Cause.PUSH
