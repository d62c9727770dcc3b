"""Screenings as a FHIR R4 bundle: a DiagnosticReport for each episode, and an Observation for each eye."""

import json
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from retinaq.services.follow_up.wording import Wording
from retinaq.services.worklist.reports import AUTOMATED, Report
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Grade, Laterality
from retinaq.shared.triage.decision import Advice, EyeResult
from retinaq.shared.triage.evidence import GRADE_NAMES
from retinaq.shared.triage.reading import Gradability, State
from retinaq.shared.triage.words import ACTION_NAMES

Json = dict[str, Any]

_LOINC, _SNOMED = "http://loinc.org", "http://snomed.info/sct"
_ABSENT_REASON = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
_EYES = {Laterality.LEFT: "71490-7", Laterality.RIGHT: "71491-5"}
_GRADES = {
    Grade.NO_DR: {_LOINC: "LA18643-9"},
    Grade.MILD_NPDR: {_LOINC: "LA18644-7", _SNOMED: "312903003"},
    Grade.MODERATE_NPDR: {_LOINC: "LA18645-4", _SNOMED: "312904009"},
    Grade.SEVERE_NPDR: {_LOINC: "LA18646-2", _SNOMED: "312905005"},
    Grade.PDR: {_LOINC: "LA18648-8", _SNOMED: "59276001"},
}
_WITHOUT_ACTION = {
    Advice.INCOMPLETE: "not cleared",
    Advice.AWAITING_READER: "no referable retinopathy found; a clinician will check",
}
_CAVEAT = Wording().caveat


def fhir_bundle(reports: Iterable[Report], namespace: uuid.UUID) -> Iterator[str]:
    """The bundle as JSON. Within one `namespace`, a resource has the same id in every export."""
    yield json.dumps({"resourceType": "Bundle", "type": "collection", "timestamp": now().isoformat()}).removesuffix("}")
    patients: set[int] = set()
    for report in reports:
        if report.episode.patient_id is None:
            continue  # a report about nobody could be filed under anybody
        resources = _resources(report, namespace)
        opening = "," if patients else ',"entry":['
        if report.episode.patient_id in patients:
            del resources[0]
        patients.add(report.episode.patient_id)
        entries = ({"fullUrl": _reference(resource)["reference"], "resource": resource} for resource in resources)
        yield opening + ",".join(map(json.dumps, entries))
    yield "]}" if patients else "}"


def _resources(report: Report, namespace: uuid.UUID) -> list[Json]:
    """The patient, then the eyes, then the report."""
    episode, decision, review = report.episode, report.decision, report.review

    def resource(kind: str, key: object, **fields: object) -> Json:
        stated = {name: value for name, value in fields.items() if value}
        return {"resourceType": kind, "id": str(uuid.uuid5(namespace, f"{kind}/{key}")), **stated}

    patient = resource(
        "Patient",
        episode.patient_id,
        identifier=[
            {
                "use": "temp" if episode.variant else "usual",
                "system": uuid.uuid5(namespace, f"site/{episode.site_id}/{episode.variant}").urn,
                "value": episode.patient,
            }
        ],
        name=episode.name and [{"text": episode.name}],
        gender=episode.sex if episode.sex in ("male", "female", "other") else None,
        birthDate=str(episode.birth_date or episode.birth_year or ""),
        telecom=episode.phone and [{"system": "phone", "value": episode.phone}],
    )
    common = {
        "status": "final" if decision.state is State.REVIEWED else "preliminary",
        "subject": _reference(patient),
        "effectiveDateTime": episode.started_on.isoformat(),
        "issued": review and review.created_at.isoformat(),
    }
    reader = review and [{"display": review.reader}]
    eyes = [
        resource("Observation", f"{episode.id}/{side}", **common, performer=reader, **_finding(side, eye))
        for side, eye in decision.eyes.items()
    ]
    advice = ACTION_NAMES[decision.action] if decision.action else _WITHOUT_ACTION[decision.advice]
    signed = f"Read by {review.reader}" if review else AUTOMATED.capitalize()
    diagnosis = resource(
        "DiagnosticReport",
        episode.id,
        **common,
        code={"text": "Diabetic retinopathy screening"},
        resultsInterpreter=reader,
        result=[_reference(eye) for eye in eyes],
        conclusion=f"{advice.capitalize()} ({episode.reason}). {signed}. {_CAVEAT}",
    )
    return [patient, *eyes, diagnosis]


def _finding(side: Laterality, result: EyeResult) -> Json:
    eye = result.reading
    finding: Json = {"code": _concept({_LOINC: _EYES[side]}, f"Diabetic retinopathy severity, {side} eye")}
    if result.missing:
        reason = _concept({_ABSENT_REASON: "not-performed"}, "The eye was not photographed")
        return finding | {"dataAbsentReason": reason}
    if eye.grade is None:
        code = "not-applicable" if eye.gradability is Gradability.ABSENT else "unknown"
        return finding | {"dataAbsentReason": _concept({_ABSENT_REASON: code}, f"The eye is {eye.gradability}")}
    if eye.dme is not None:
        finding["component"] = [{"code": {"text": "Risk of macular oedema, 0 to 2"}, "valueInteger": int(eye.dme)}]
    return finding | {"valueCodeableConcept": _concept(_GRADES[eye.grade], GRADE_NAMES[eye.grade])}


def _concept(codes: dict[str, str], text: str) -> Json:
    return {"coding": [{"system": system, "code": code} for system, code in codes.items()], "text": text}


def _reference(resource: Json) -> Json:
    return {"reference": f"urn:uuid:{resource['id']}"}
