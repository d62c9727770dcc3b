"""The API for a camera's thresholds, and for the figures by which a programme watches its cameras and its staff."""

from apiflask import APIBlueprint
from pydantic import BaseModel

from retinaq.services.cameras import calibrating
from retinaq.services.cameras.calibrating import Calibration
from retinaq.services.cameras.figures import Figures, figures_of
from retinaq.services.cameras.listing import find_camera
from retinaq.services.cameras.staff import StaffQuality, staff_quality
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires

blueprint = APIBlueprint("calibrations", __name__, url_prefix="/api/v1", tag="Cameras")


class Calibrations(BaseModel):
    items: list[Calibration]


@blueprint.get("/cameras/<int:camera_id>/figures")
@requires(Permission.READ)
@blueprint.output(Figures)
def figures(camera_id: int) -> Figures:
    """Ungradable and referral rates by month, the misses that the audit found, drift, and the thresholds in force."""
    with backend().database.read() as connection:
        return figures_of(connection, caller(), find_camera(connection, caller(), camera_id).id)


@blueprint.get("/cameras/<int:camera_id>/calibrations")
@requires(Permission.READ)
@blueprint.output(Calibrations)
def calibrations(camera_id: int) -> Calibrations:
    """The latest changes to its thresholds and its last other check, newest first."""
    with backend().database.read() as connection:
        camera = find_camera(connection, caller(), camera_id)
        return Calibrations(items=calibrating.list_calibrations(connection, camera.id))


@blueprint.post("/cameras/<int:camera_id>/calibrations")
@requires(Permission.READ)
@blueprint.output(Calibration, status_code=201)
def check(camera_id: int) -> Calibration:
    """Fit thresholds on the readings so far. Nothing changes until they are activated."""
    return calibrating.check(backend(), caller(), camera_id)


@blueprint.post("/cameras/<int:camera_id>/calibrations/<int:calibration_id>/activate")
@requires(Permission.ADMINISTER)
@blueprint.output(Calibration)
def activate(camera_id: int, calibration_id: int) -> Calibration:
    """Use these thresholds from now on. A lower one also triages the unread again; a higher one clears nobody."""
    return calibrating.activate(backend(), caller(), camera_id, calibration_id)


@blueprint.post("/cameras/<int:camera_id>/calibrations/<int:calibration_id>/undo")
@requires(Permission.ADMINISTER)
@blueprint.output(Calibration)
def undo(camera_id: int, calibration_id: int) -> Calibration:
    """Go back to the thresholds that this change replaced."""
    return calibrating.undo(backend(), caller(), camera_id, calibration_id)


@blueprint.get("/staff-quality")
@requires(Permission.EXPORT)
@blueprint.output(StaffQuality)
def staff() -> StaffQuality:
    """Each reader's agreement with the final decisions, and each uploader's ungradable rate."""
    with backend().database.read() as connection:
        return staff_quality(connection, caller())
