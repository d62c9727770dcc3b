"""Listing, naming and merging cameras, and the picture of a camera's dust."""

from apiflask import APIBlueprint, FileSchema
from flask import Response
from sqlalchemy import update

from retinaq.services.cameras import listing
from retinaq.services.cameras.listing import Camera, CameraQuery, Cameras, find_camera, shown_camera
from retinaq.services.cameras.pictures import dust_picture
from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.fields import Body, Line, RowId
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.http.stale import Change
from retinaq.shared.cameras import merging
from retinaq.shared.cameras.identity import take_turn
from retinaq.shared.cameras.latest import dust_now
from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.database.cameras import cameras
from retinaq.shared.refusal import Refusal

blueprint = APIBlueprint("cameras", __name__, url_prefix="/api/v1", tag="Cameras")


class CameraChange(Change):
    name: Line


class Merger(Body):
    into: RowId


@blueprint.get("/cameras")
@requires(Permission.UPLOAD)
@blueprint.input(CameraQuery, location="query", arg_name="query")
@blueprint.output(Cameras)
def list_cameras(query: CameraQuery) -> Cameras:
    """The cameras of the caller's sites, the newest first."""
    with backend().database.read() as connection:
        return listing.list_cameras(connection, caller(), query)


@blueprint.get("/cameras/<int:camera_id>")
@requires(Permission.UPLOAD)
@blueprint.output(Camera)
def get_camera(camera_id: int) -> Camera:
    """One camera. The id of one that has been merged gives the one that was kept."""
    with backend().database.read() as connection:
        return shown_camera(connection, find_camera(connection, caller(), camera_id))


@blueprint.get("/cameras/<int:camera_id>/dust.png")
@requires(Permission.UPLOAD)
@blueprint.output(FileSchema(), content_type="image/png")
def get_dust(camera_id: int) -> Response:
    """The marks that its latest photographs show."""
    with backend().database.read() as connection:
        profile = current_profile(connection, find_camera(connection, caller(), camera_id).id)
        patterns = dust_now(connection, profile).patterns
    return Response(
        dust_picture(backend().store, profile.marks_key if profile else None, patterns), mimetype="image/png"
    )


@blueprint.patch("/cameras/<int:camera_id>")
@requires(Permission.CORRECT)
@blueprint.input(CameraChange, arg_name="change")
@blueprint.output(Camera)
def name_camera(camera_id: int, change: CameraChange) -> Camera:
    """Give a camera a name."""
    with backend().database.write() as connection:
        camera = find_camera(connection, caller(), camera_id)
        change.refuse_if_stale({"name": camera.name})
        connection.execute(update(cameras).where(cameras.c.id == camera.id).values(name=change.name))
        audit.record(connection, "name-camera", site_id=camera.site_id, detail={"camera": camera.id})
        return shown_camera(connection, find_camera(connection, caller(), camera.id))


@blueprint.post("/cameras/<int:camera_id>/merge")
@requires(Permission.ADMINISTER)
@blueprint.input(Merger, arg_name="merger")
@blueprint.output(Camera)
def merge_cameras(camera_id: int, merger: Merger) -> Camera:
    """Say that this camera is the same as another, which gets its photographs from now on too.

    It cannot be undone. If it is cut short, the same call finishes it.
    """
    if camera_id == merger.into:
        raise Refusal("Choose another camera to merge this one into.")
    with backend().database.write() as connection:
        take_turn(connection)
        gone, kept = (find_camera(connection, caller(), one) for one in (camera_id, merger.into))
        if gone.id != kept.id:
            merging.merge(connection, kept.id, gone.id)
            audit.record(connection, "merge-cameras", site_id=kept.site_id, detail={"camera": gone.id, "into": kept.id})
    merging.hand_over_photographs(backend().database, kept.id, learning=backend().settings.learn_cameras)
    with backend().database.read() as connection:
        return shown_camera(connection, find_camera(connection, caller(), kept.id))
