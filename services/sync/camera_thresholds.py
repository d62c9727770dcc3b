"""A camera's thresholds in a push. `shared/thresholds/exchange.py` has the rule."""

from retinaq.services.http import audit
from retinaq.services.http.roles import Caller
from retinaq.services.sync.cameras import CentreProfile, LaptopCamera, site_of
from retinaq.shared.cameras.identity import Tags, enrol
from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.thresholds import exchange
from retinaq.shared.thresholds.in_force import SETTINGS, settings_of
from retinaq.shared.thresholds.triage_again import triage_again


def take_from_laptop(backend: Backend, caller: Caller, sent: LaptopCamera) -> None:
    """At the centre, which may not have graded any of the camera's photographs yet."""
    if sent.thresholds is None or not backend.settings.learn_cameras:
        return
    with backend.database.write() as connection:
        if (site_id := site_of(connection, caller, sent)) is None:
            return
        camera_id = enrol(connection, site_id, Tags(sent.model, sent.serial), (sent.width, sent.height), sent.diameter)
        if (change := exchange.take_lower(connection, camera_id, sent.thresholds)) is None:
            return
        detail = {"camera": camera_id, "calibration": change.id}
        audit.record(connection, "lower-thresholds", site_id=site_id, detail=detail)
    triage_again(backend.database, change.id)


def follow_centre(backend: Backend, camera_id: int, theirs: CentreProfile) -> str:
    """On a laptop. Returns what its user must know of the camera, if anything."""
    centres, taken = SETTINGS.validate_python(theirs.thresholds or {}), []
    with backend.database.write() as connection:
        if backend.settings.learn_cameras and theirs.thresholds is not None:
            taken = exchange.follow_centre(connection, camera_id, centres)
        model = exchange.latest_model(connection, camera_id) or ""
        ours = settings_of(current_profile(connection, camera_id)).get(model)
    for change in taken:
        triage_again(backend.database, change.id)
    if theirs.graded_by not in (None, model):
        return "the centre grades it with another model, so this machine's calibration does not hold there"
    if any(change.model == model for change in taken):
        return "it now has the same thresholds here and at the centre"
    if ours and ours != centres.get(model):
        return "its thresholds here do not hold at the centre, where an administrator can check it on the Cameras page"
    return ""
