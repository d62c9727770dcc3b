"""The API by which a person puts a patient or an eye right."""

from apiflask import APIBlueprint
from sqlalchemy import Connection, Table, select

from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.intake import jobs, schemas
from retinaq.services.intake.schemas import Verdict
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.refusal import NotFound, Refusal
from retinaq.shared.register import corrections
from retinaq.shared.register.enrolment import Register

blueprint = APIBlueprint("corrections", __name__, url_prefix="/api/v1", tag="Intake")


def _register(connection: Connection, table: Table, row_id: int) -> Register:
    """The locked register that holds this row. It is looked for again under the lock: it may just have been merged."""
    own = select(table.c.site_id).where(table.c.id == row_id, caller().site_filter(table.c.site_id))
    site_id = connection.scalar(own)
    register = site_id and Register(connection, site_id)
    if not (register and connection.scalar(own)):
        raise NotFound("There is no such record. Someone may have corrected it already.")
    return register


@blueprint.patch("/jobs/<int:job_id>")
@requires(Permission.CORRECT)
@blueprint.input(schemas.PhotographCorrection, arg_name="correction")
@blueprint.output(schemas.Job)
def correct_photograph(job_id: int, correction: schemas.PhotographCorrection) -> schemas.Job:
    """Give one photograph another patient or eye."""
    if not (correction.patient or correction.eye):
        raise Refusal("Give the patient, the eye or both.")
    with backend().database.write() as connection:
        before = jobs.find_job(connection, caller(), job_id)
        corrections.correct_photograph(Register(connection, before.site_id), job_id, correction.patient, correction.eye)
        after = jobs.find_job(connection, caller(), job_id)
        detail = {"job": job_id, "from_episode": before.episode_id, "from_eye": before.eye, "eye": after.eye}
        audit.record(
            connection, "correct-photograph", episode_id=after.episode_id, site_id=after.site_id, detail=detail
        )
    return jobs.shown(after)


@blueprint.patch("/episodes/<int:episode_id>/patient")
@requires(Permission.CORRECT)
@blueprint.input(schemas.PatientCorrection, arg_name="correction")
@blueprint.output(schemas.Moved)
def correct_patient(episode_id: int, correction: schemas.PatientCorrection) -> schemas.Moved:
    """Put right the ID of a whole episode. Its particulars, history and reviews go with it."""
    with backend().database.write() as connection:
        register = _register(connection, episodes, episode_id)
        moved = corrections.correct_patient(register, episode_id, correction.patient)
        detail = {"from_episode": episode_id}
        audit.record(connection, "correct-patient", episode_id=moved, site_id=register.site_id, detail=detail)
    return schemas.Moved(episode=moved)


@blueprint.post("/patient-records/<int:record_id>/decision")
@requires(Permission.CORRECT)
@blueprint.input(schemas.IdentityDecision, arg_name="decision")
@blueprint.output({}, 204)
def decide_identity(record_id: int, decision: schemas.IdentityDecision) -> None:
    """Say who came under a known ID with another name, sex or birth date."""
    new_id = decision.patient if decision.verdict is Verdict.DIFFERENT else None
    with backend().database.write() as connection:
        register = _register(connection, patients, record_id)
        if decision.verdict is Verdict.DIFFERENT and not new_id:
            raise Refusal("A different person needs an ID of their own.")
        corrections.decide_identity(register, record_id, new_id, decision.verdict is not Verdict.SAME)
        detail = {"patient_record": record_id, "verdict": decision.verdict}
        audit.record(connection, "decide-identity", site_id=register.site_id, detail=detail)
