"""The API by which whoever took a photograph settles which eye it is of. It serves only those in doubt."""

from typing import Any

from apiflask import APIBlueprint, FileSchema
from flask import Response
from sqlalchemy import Connection, Row

from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.fields import Body
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.intake import doubts, jobs, schemas
from retinaq.services.intake.lowered import audit_lowered
from retinaq.shared.database.batches import jobs as job_rows
from retinaq.shared.domain import Laterality, Picture
from retinaq.shared.refusal import Conflict, NotFound
from retinaq.shared.register.corrections import operations
from retinaq.shared.register.enrolment import Register
from retinaq.shared.runtime.store import MissingObject

blueprint = APIBlueprint("sides", __name__, url_prefix="/api/v1", tag="Intake")


class Side(Body):
    eye: Laterality


@blueprint.put("/jobs/<int:job_id>/eye")
@requires(Permission.UPLOAD)
@blueprint.input(Side, arg_name="side")
@blueprint.output(schemas.Job)
def settle_side(job_id: int, side: Side) -> schemas.Job:
    """Mend or confirm the eye of a photograph whose side is in doubt."""
    with backend().database.write() as connection:
        register = Register(connection, jobs.find_job(connection, caller(), job_id).site_id)
        before = _in_doubt(connection, job_id)
        corrected = operations.change_eye(register, job_id, side.eye)
        detail = {"job": job_id, "from_eye": before.eye, "eye": side.eye, "correction": corrected.id}
        audit.record(
            connection, "correct-photograph", episode_id=before.episode_id, site_id=before.site_id, detail=detail
        )
        audit_lowered(connection, before.site_id, corrected.lowered, correction=corrected.id)
        return jobs.shown(jobs.find_job(connection, caller(), job_id))


@blueprint.get("/jobs/<int:job_id>/preview.jpg")
@requires(Permission.UPLOAD)
@blueprint.output(FileSchema(), content_type="image/jpeg")
def preview(job_id: int) -> Response:
    """The picture of a photograph whose side is in doubt."""
    with backend().database.read() as connection:
        job = _in_doubt(connection, job_id)
    try:
        if not job.pictures_key:
            raise MissingObject
        picture = backend().store.picture(job.pictures_key, Picture.PREVIEW)
    except MissingObject:
        raise NotFound("This photograph has no such picture.") from None
    audit.record_sight("view-photograph", episode_id=job.episode_id, site_id=job.site_id, job=job_id)
    headers = {"Cache-Control": "private, max-age=600", "Vary": "Cookie, Authorization"}
    return Response(picture, mimetype="image/jpeg", headers=headers)


def _in_doubt(connection: Connection, job_id: int) -> Row[*tuple[Any, ...]]:
    job = jobs.find_job(connection, caller(), job_id)
    if not doubts.sides_in_doubt(connection, job_rows.c.id == job_id):
        raise Conflict("This photograph's side is not in doubt. Someone may have settled it already.")
    return job
