"""The call by which `retinaq push` brings back a camera's profile."""

from apiflask import APIBlueprint

from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.sync.camera_thresholds import take_from_laptop
from retinaq.services.sync.cameras import CentreProfile, LaptopCamera, profile_for

blueprint = APIBlueprint("sync_cameras", __name__, url_prefix="/api/v1", tag="Laptops")


@blueprint.post("/sync/cameras")
@requires(Permission.UPLOAD)
@blueprint.input(LaptopCamera, arg_name="asked")
@blueprint.output(CentreProfile)
def camera_profile(asked: LaptopCamera) -> CentreProfile:
    """What this server has learned of one of a laptop's cameras. It takes thresholds that the laptop lowered."""
    take_from_laptop(backend(), caller(), asked)
    with backend().database.read() as connection:
        return profile_for(connection, backend().store, caller(), asked)
