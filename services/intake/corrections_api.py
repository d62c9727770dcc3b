"""The API by which a person puts a patient or an eye right, sees first what that would do, or takes it back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from apiflask import APIBlueprint
from flask import request
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, Table, select

from retinaq.services.http import audit
from retinaq.services.http.context import backend
from retinaq.services.http.fields import Query
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.intake import jobs, schemas
from retinaq.services.intake.lowered import audit_lowered
from retinaq.services.intake.schemas import IdentityDecision, Verdict
from retinaq.shared.database.corrections import corrections
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.refusal import NotFound, Refusal
from retinaq.shared.register.corrections import operations, undoing
from retinaq.shared.register.corrections.mending import Lowered
from retinaq.shared.register.corrections.operations import Corrected
from retinaq.shared.register.details import year_of_birth
from retinaq.shared.register.enrolment import Register

blueprint = APIBlueprint("corrections", __name__, url_prefix="/api/v1", tag="Intake")


class Trial(Query):
    preview: bool = Field(False, description="Answer with what would happen, and change nothing.")


class Effects(BaseModel):
    correction: int | None = Field(description="By which it is undone. Null in a preview, or if nothing changed.")
    lowered: list[Lowered]
    summary: str = Field(description="Whose record it goes to, and which tiers fall.")


class CorrectedJob(Effects, schemas.Job):
    pass


class CorrectedEpisode(Effects):
    episode: int | None


@blueprint.patch("/jobs/<int:job_id>")
@requires(Permission.CORRECT)
@blueprint.input(Trial, location="query", arg_name="trial")
@blueprint.input(schemas.PhotographCorrection, arg_name="correction")
@blueprint.output(CorrectedJob)
def correct_photograph(job_id: int, correction: schemas.PhotographCorrection, trial: Trial) -> CorrectedJob:
    """Give one photograph another patient or eye. What a clinician found on it goes along."""
    patient, eye = correction.patient, correction.eye
    if patient:
        return _correct_job(job_id, trial, lambda register: operations.move_photograph(register, job_id, patient, eye))
    if eye:
        return _correct_job(job_id, trial, lambda register: operations.change_eye(register, job_id, eye))
    raise Refusal("Give the patient, the eye or both.")


@blueprint.delete("/jobs/<int:job_id>/patient")
@requires(Permission.CORRECT)
@blueprint.input(Trial, location="query", arg_name="trial")
@blueprint.output(CorrectedJob)
def detach_photograph(job_id: int, trial: Trial) -> CorrectedJob:
    """Take one photograph from its patient. It is listed by itself, as unidentified, with what was found on it."""
    return _correct_job(job_id, trial, lambda register: operations.detach_photograph(register, job_id))


@blueprint.patch("/episodes/<int:episode_id>/patient")
@requires(Permission.CORRECT)
@blueprint.input(Trial, location="query", arg_name="trial")
@blueprint.input(schemas.PatientCorrection, arg_name="correction")
@blueprint.output(CorrectedEpisode)
def correct_patient(episode_id: int, correction: schemas.PatientCorrection, trial: Trial) -> CorrectedEpisode:
    """Put right the ID of a whole episode. Its particulars, history, reviews and referrals go with it."""
    with _transaction(trial) as connection:
        register = _register(connection, episodes, episode_id)
        corrected = operations.correct_id(register, episode_id, correction.patient)
        effects = _effects(register, corrected, trial, "correct-patient", from_episode=episode_id)
    return CorrectedEpisode(episode=corrected.episode_id, **dict(effects))


@blueprint.post("/patient-records/<int:record_id>/decision")
@requires(Permission.CORRECT)
@blueprint.input(Trial, location="query", arg_name="trial")
@blueprint.input(IdentityDecision, arg_name="decision")
@blueprint.doc(responses={200: "A preview", 204: "Decided", 409: "Decided already, or someone has that ID"})
def decide_identity(record_id: int, decision: IdentityDecision, trial: Trial) -> tuple[dict[str, Any] | str, int]:
    """Say who came under a known ID with other particulars."""
    with _transaction(trial) as connection:
        register = _register(connection, patients, record_id)
        if decision.verdict is not Verdict.DIFFERENT:
            corrected = operations.same_person(register, record_id, adopt=decision.verdict is not Verdict.SAME)
        else:
            corrected = operations.different_person(register, record_id, decision.patient, join=decision.join)
        effects = _effects(
            register, corrected, trial, "decide-identity", patient_record=record_id, verdict=decision.verdict
        )
    return (effects.model_dump(mode="json"), 200) if trial.preview else ("", 204)


@blueprint.post("/corrections/<int:correction_id>/undo")
@requires(Permission.CORRECT)
@blueprint.output(CorrectedEpisode)
@blueprint.doc(responses={409: "It is undone already, or the patients' records have changed since"})
def undo(correction_id: int) -> CorrectedEpisode:
    """Put the patients of a correction back as they were before it. `episode` is the one that it began with."""
    with backend().database.write() as connection:
        register = _register(connection, corrections, correction_id)
        episode_id, lowered = undoing.undo(register, correction_id)
        detail = {"correction": correction_id}
        audit.record(connection, "undo-correction", episode_id=episode_id, site_id=register.site_id, detail=detail)
        audit_lowered(connection, register.site_id, lowered, **detail)
    summary = " ".join(["The correction is undone.", *map(str, lowered)])
    return CorrectedEpisode(episode=episode_id, correction=None, lowered=lowered, summary=summary)


@contextmanager
def _transaction(trial: Trial) -> Iterator[Connection]:
    """A preview makes the correction itself and rolls it back, so the two cannot differ."""
    with backend().database.write() as connection, connection.begin_nested() as attempt:
        yield connection
        if trial.preview:
            attempt.rollback()
    if trial.preview:
        audit.record_sight("preview-correction", path=request.path)


def _register(connection: Connection, table: Table, row_id: int) -> Register:
    """The locked register that holds this row. It is looked for again under the lock: it may just have been merged."""
    own = select(table.c.site_id).where(table.c.id == row_id, caller().site_filter(table.c.site_id))
    site_id = connection.scalar(own)
    register = site_id and Register(connection, site_id)
    if not (register and connection.scalar(own)):
        raise NotFound("There is no such record. Someone may have corrected it already.")
    return register


def _correct_job(job_id: int, trial: Trial, operation: Callable[[Register], Corrected]) -> CorrectedJob:
    with _transaction(trial) as connection:
        before = jobs.find_job(connection, caller(), job_id)
        register = Register(connection, before.site_id)
        corrected = operation(register)
        after = jobs.find_job(connection, caller(), job_id)
        detail = {"job": job_id, "from_episode": before.episode_id, "from_eye": before.eye, "eye": after.eye}
        effects = _effects(register, corrected, trial, "correct-photograph", **detail)
    return CorrectedJob(**dict(jobs.shown(after)), **dict(effects))


def _effects(register: Register, corrected: Corrected, trial: Trial, action: str, **detail: object) -> Effects:
    """Audit a correction, and say what it did."""
    connection, site_id = register.connection, register.site_id
    detail["correction"] = corrected.id
    audit.record(connection, action, episode_id=corrected.episode_id, site_id=site_id, detail=detail)
    audit_lowered(connection, site_id, corrected.lowered, correction=corrected.id)
    owner = select(patients, *episodes.c["started_on", "tier"]).select_from(episodes.outerjoin(patients))
    record = connection.execute(owner.where(episodes.c.id == corrected.episode_id)).first()
    summary = " ".join([_whose(record, known_before=corrected.known_before), *map(str, corrected.lowered)])
    return Effects(correction=None if trial.preview else corrected.id, lowered=corrected.lowered, summary=summary)


def _whose(record: Row[Any] | None, *, known_before: bool) -> str:
    if record is None:
        return "It is a rejected file of no patient."
    case = f"case of {record.started_on}, which is then {record.tier}"
    if record.identifier is None:
        return f"It goes to an unidentified {case}."
    born = year_of_birth(record)
    described = ", ".join(filter(None, (record.name, record.sex, f"born {born}" if born else None))) or "no name"
    if record.variant:
        return f"The ID {record.identifier} is someone else's, so {described} is kept apart until a person decides."
    if not known_before:
        return f"Nobody had the ID {record.identifier}, so it goes to a new patient ({described}) and their {case}."
    return f"It goes to patient {record.identifier} ({described}) and their {case}."
