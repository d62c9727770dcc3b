"""The Cameras pages. Each shows what API calls answer, and changes things only through the API."""

from operator import attrgetter

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.cameras import figures, staff
from retinaq.services.cameras.calibrating import Calibration, list_calibrations
from retinaq.services.cameras.listing import CameraQuery, cameras_of, find_camera, list_cameras, shown_camera
from retinaq.services.http.context import backend
from retinaq.services.http.fields import Query, RowId
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.shared.cameras.identity import used_at
from retinaq.shared.database.cameras import cameras
from retinaq.shared.thresholds.changes import latest_change, recent_lowerings
from retinaq.shared.triage.episode import load_rules

blueprint = APIBlueprint(
    "camera_pages",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/static/cameras",
    enable_openapi=False,
)
_CAMERAS_A_PAGE = 12
_OFFERED_FOR_MERGING = 300


class ListQuery(Query):
    cursor: RowId | None = None


@blueprint.get("/cameras")
@requires(Permission.READ)
@blueprint.input(ListQuery, location="query", arg_name="query")
def all_cameras(query: ListQuery) -> str:
    with backend().database.read() as connection:
        page = list_cameras(connection, caller(), CameraQuery(cursor=query.cursor, limit=_CAMERAS_A_PAGE))
        return render_template(
            "cameras.html",
            page=page,
            outlooks={camera.id: figures.outlook_of(connection, camera.id) for camera in page.items},
            lowered=recent_lowerings(connection, used_at(caller().site_filter)),
            learning=backend().settings.learn_cameras,
        )


@blueprint.get("/cameras/<int:camera_id>")
@requires(Permission.READ)
def camera(camera_id: int) -> str:
    with backend().database.read() as connection:
        found = shown_camera(connection, find_camera(connection, caller(), camera_id))
        watched, calibrations = (
            figures.figures_of(connection, caller(), found.id),
            list_calibrations(connection, found.id),
        )
        changes = sorted(
            (one for one in calibrations if one.activated_at), key=attrgetter("activated_at"), reverse=True
        )
        last = calibrations[0] if calibrations else None
        holding = latest_change(connection, found.id, watched.model or "")
        others = cameras_of(caller()).where(cameras.c.photographs > 0, cameras.c.id != found.id)
        return render_template(
            "camera.html",
            camera=found,
            figures=watched,
            offer=last if last and _is_open(last, changes, watched.model) else None,
            changes=changes,
            undoable=holding and holding.id,
            others=connection.execute(others.order_by(cameras.c.id.desc()).limit(_OFFERED_FOR_MERGING)).all(),
            lowered=recent_lowerings(connection, cameras.c.id == found.id),
            rules=load_rules(connection),
            learning=backend().settings.learn_cameras,
            most_photographs=figures.LATEST_PHOTOGRAPHS,
        )


@blueprint.get("/cameras/staff")
@requires(Permission.EXPORT)
def readers_and_photographers() -> str:
    with backend().database.read() as connection:
        quality = staff.staff_quality(connection, caller())
    limits = {"most_readings": staff.LATEST_READINGS, "most_photographs": staff.LATEST_PHOTOGRAPHS}
    return render_template("staff.html", quality=quality, **limits)


def _is_open(check: Calibration, changes: list[Calibration], model: str | None) -> bool:
    """Whether it still speaks of the thresholds and the model that hold."""
    changed_at = [moment for change in changes for moment in (change.activated_at, change.undone_at) if moment]
    return check.model in (model, "") and all(moment < check.created_at for moment in changed_at)
