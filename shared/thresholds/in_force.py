"""The thresholds that a camera's profile holds. They belong to one model's scores, and no other model uses them."""

from pydantic import BaseModel, TypeAdapter
from sqlalchemy import Connection, select

from retinaq.shared.assessment import Assessment, Thresholds
from retinaq.shared.cameras.profiles import Profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.results import results
from retinaq.shared.thresholds.applying import is_adjustable, under


class Setting(BaseModel, frozen=True):
    camera: Thresholds
    model: Thresholds  # which the camera's replace


Settings = dict[str, Setting]
"""By the model's version."""

SETTINGS = TypeAdapter(Settings)


def settings_of(profile: Profile | None) -> Settings:
    return SETTINGS.validate_python(profile.thresholds or {}) if profile else {}


def in_force(settings: Settings, model: str, its_own: Thresholds) -> Thresholds:
    """A setting that came from a laptop counts only if it tells the truth about the model's own thresholds."""
    setting = settings.get(model)
    return setting.camera if setting and setting.model == its_own else its_own


def as_camera_decides(
    connection: Connection, job_id: int, profile: Profile | None, assessment: Assessment
) -> Assessment:
    """A new result under its camera's thresholds.

    One that is graded again never meets higher thresholds than it did before, so a raise clears nobody who waits.
    """
    model = assessment.model_thresholds
    if profile is None or profile.thresholds is None or model is None or not is_adjustable(assessment):
        return assessment
    thresholds = in_force(settings_of(profile), assessment.model, model)
    last = select(results.c.assessment).join(jobs, jobs.c.result_id == results.c.id).where(jobs.c.id == job_id)
    if stored := connection.scalar(last):
        before = Assessment.model_validate_json(stored)
        thresholds = thresholds.lowest_with((before.model == assessment.model and before.camera_thresholds) or model)
    return assessment if thresholds == model else under(thresholds, assessment)
