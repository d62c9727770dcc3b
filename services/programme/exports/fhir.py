"""Screenings as a FHIR R4 bundle: a DiagnosticReport for each episode, and an Observation for each eye."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from retinaq.services.follow_up.wording import Wording
from retinaq.services.worklist.reports import AUTOMATED, Report
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database
from retinaq.shared.database.register import sites
from retinaq.shared.domain import Grade, Laterality
from retinaq.shared.triage.decision import Advice, Decision, EyeResult
from retinaq.shared.triage.episode import programme_key
from retinaq.shared.triage.evidence import GRADE_NAMES, SIDES
from retinaq.shared.triage.marks import PatientStatus
from retinaq.shared.triage.reading import Gradability, State
from retinaq.shared.triage.words import ACTION_NAMES

type Json = dict[str, Any]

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
_FUNDUS_PHOTOGRAPHY = "20067007"  # without a method, the LOINC codes mean ophthalmoscopy
_ACCESSION = {"coding": [{"system": "http://terminology.hl7.org/CodeSystem/v2-0203", "code": "ACSN"}]}
_OTHER_FINDINGS = "urn:uuid:fec7e192-5843-4f9c-83c3-8d0604387150"  # retinaq's own codes, the same at every installation
_WORDS = Wording()
_as_json = json.JSONEncoder(check_circular=False).encode


@dataclass(frozen=True)
class Naming:
    """Within one `namespace`, a resource has the same id in every export."""

    namespace: uuid.UUID
    site_systems: Mapping[int, str]

    def resource(self, kind: str, key: object, **fields: object) -> Json:
        stated = {name: value for name, value in fields.items() if value or value is False}
        return {"resourceType": kind, "id": str(uuid.uuid5(self.namespace, f"{kind}/{key}")), **stated}

    def own_system(self, name: str) -> str:
        return _system(self.namespace, name)


@lru_cache(256)  # a site's patients share theirs
def _system(namespace: uuid.UUID, name: str) -> str:
    return uuid.uuid5(namespace, name).urn


def load_naming(database: Database) -> Naming:
    with database.write() as connection:
        systems = select(*sites.c["id", "identifier_system"]).where(sites.c.identifier_system.is_not(None))
        namespace = uuid.uuid5(uuid.NAMESPACE_OID, programme_key(connection))
        return Naming(namespace, {site.id: site.identifier_system for site in connection.execute(systems)})


def fhir_bundle(reports: Iterable[Report], naming: Naming) -> Iterator[str]:
    """A collection, as JSON."""
    yield json.dumps({"resourceType": "Bundle", "type": "collection", "timestamp": now().isoformat()}).removesuffix("}")
    is_empty = True
    for resources in _each_case(reports, naming):
        yield (',"entry":[' if is_empty else ",") + ",".join(_as_json(_entry(resource)) for resource in resources)
        is_empty = False
    yield "}" if is_empty else "]}"


def fhir_transaction(
    reports: Iterable[Report], withdrawn_cases: Iterable[int], ended_patients: Iterable[int], naming: Naming
) -> Json:
    """What brings a FHIR server up to date. A Patient is emptied, since one that is referred to cannot be deleted."""
    written = [resource for resources in _each_case(reports, naming) for resource in resources]
    written += [naming.resource("Patient", patient_id, active=False) for patient_id in ended_patients]
    deleted = []
    for case in withdrawn_cases:
        deleted += [naming.resource("DiagnosticReport", case)]
        deleted += [naming.resource("Observation", f"{case}/{side}") for side in SIDES]
    entries = [_request("DELETE", resource) for resource in deleted]
    entries += [_entry(resource) | _request("PUT", resource) for resource in written]
    return {"resourceType": "Bundle", "type": "transaction"} | ({"entry": entries} if entries else {})


def _each_case(reports: Iterable[Report], naming: Naming) -> Iterator[list[Json]]:
    """A patient comes once, before their first case."""
    patients: set[int] = set()
    for report in reports:
        if report.episode.patient_id is None:
            continue  # a report about nobody could be filed under anybody
        patient = _patient(report, naming)
        yield [patient] * (report.episode.patient_id not in patients) + _findings(report, patient, naming)
        patients.add(report.episode.patient_id)


def _patient(report: Report, naming: Naming) -> Json:
    """An ID that is in doubt never stands in a system that the EMR knows, or it would merge two people on a guess."""
    episode = report.episode
    known_system = None if episode.variant else naming.site_systems.get(episode.site_id)
    system = known_system or naming.own_system(f"site/{episode.site_id}/{episode.variant}")
    identifiers = [{"use": "temp" if episode.variant else "usual", "system": system, "value": episode.patient}]
    if episode.programme_id and not episode.link_in_doubt:
        system = report.rules.programme_id_system or naming.own_system("programme")
        identifiers.append({"use": "official", "system": system, "value": episode.programme_id})
    return naming.resource(
        "Patient",
        episode.patient_id,
        identifier=identifiers,
        name=episode.name and [{"text": episode.name}],
        gender=episode.sex if episode.sex in ("male", "female", "other") else None,
        birthDate=str(episode.birth_date or episode.birth_year or ""),
        telecom=episode.phone and [{"system": "phone", "value": episode.phone}],
        deceasedBoolean=True if report.decision.presence.status is PatientStatus.DEAD else None,
    )


def _findings(report: Report, patient: Json, naming: Naming) -> list[Json]:
    """The eyes, then the report."""
    episode, decision, review = report.episode, report.decision, report.review
    common = {
        "status": "final" if decision.state is State.REVIEWED else "preliminary",
        "subject": _reference(patient),
        "effectiveDateTime": episode.started_on.isoformat(),
        "issued": review and review.created_at.isoformat(),
    }
    reader = review and [{"display": review.reader}]
    graded_by = "read by a clinician" if review else AUTOMATED
    how = {"performer": reader, "method": _concept({_SNOMED: _FUNDUS_PHOTOGRAPHY}, f"Fundus photography, {graded_by}")}
    eyes = [
        naming.resource("Observation", f"{episode.id}/{side}", **common, **how, **_finding(side, eye))
        for side, eye in decision.eyes.items()
    ]
    advice = ACTION_NAMES[decision.action] if decision.action else _WITHOUT_ACTION[decision.advice]
    signed = f"Read by {review.reader}" if review else AUTOMATED.capitalize()
    others = _other_findings(decision)
    also = "; ".join(dict.fromkeys([*(other["text"] for other in others), *decision.notes])).rstrip(".")
    sentences = [f"{advice.capitalize()} ({episode.reason})", also and f"Other findings: {also}", signed, _WORDS.caveat]
    accessions = dict.fromkeys(study.accession for study in report.studies if study.accession)
    diagnosis = naming.resource(
        "DiagnosticReport",
        episode.id,
        **common,
        basedOn=[_known_as("ServiceRequest", type=_ACCESSION, value=number) for number in accessions],
        code={"text": "Diabetic retinopathy screening"},
        resultsInterpreter=reader,
        result=[_reference(eye) for eye in eyes],
        imagingStudy=[
            _known_as("ImagingStudy", system="urn:dicom:uid", value=f"urn:oid:{study.uid}") for study in report.studies
        ],
        conclusion=". ".join(filter(None, sentences)),
        conclusionCode=others,
    )
    return [*eyes, diagnosis]


def _other_findings(decision: Decision) -> list[Json]:
    """A clinician's, and what the model suspects until one has read the case."""
    keys = [f"finding_{finding.name.lower()}" for finding in decision.other_findings]
    keys += [f"suspected_{disease.name.lower()}" for disease in decision.other_diseases]
    return [_concept({_OTHER_FINDINGS: key}, getattr(_WORDS, key)) for key in keys]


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


def _known_as(kind: str, **identifier: object) -> Json:
    """A reference to what the hospital holds, and we do not."""
    return {"type": kind, "identifier": identifier}


def _entry(resource: Json) -> Json:
    return {"fullUrl": _reference(resource)["reference"], "resource": resource}


def _request(method: str, resource: Json) -> Json:
    return {"request": {"method": method, "url": f"{resource['resourceType']}/{resource['id']}"}}
