"""The slip that a patient takes home from the camp, and the letter that goes to the eye doctor."""

from string import Template
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from retinaq.services.follow_up.wording import DEFAULT_LANGUAGE, LANGUAGE, Wording, load_wording
from retinaq.services.http.fields import Query
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import is_blind, only_reads
from retinaq.services.worklist.episodes import find_episode
from retinaq.services.worklist.explanation import snellen
from retinaq.services.worklist.listing import first_pictures
from retinaq.services.worklist.reports import Report, load_reports
from retinaq.services.worklist.suggestion import SIDES, suspicion_beyond, worst_first
from retinaq.shared.domain import Grade, Laterality, Picture, Tier
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.episode import history_of
from retinaq.shared.triage.reading import Action

Kind = Literal["slip", "letter"]


class DocumentQuery(Query):
    language: str = Field(DEFAULT_LANGUAGE, pattern=LANGUAGE)


class DocumentEye(BaseModel):
    title: str
    findings: list[str]
    picture: str | None


class Document(BaseModel):
    language: str
    right_to_left: bool
    programme: str
    contact: str
    title: str
    particulars: list[tuple[str, str]]
    text: str
    eyes: list[DocumentEye]
    notes: list[tuple[str, str]]
    action: Action | None
    advice: str
    reader: str
    caveat: str


def compose(connection: Connection, caller: Caller, episode_id: int, kind: Kind, language: str) -> Document:
    episode = find_episode(connection, caller, episode_id)
    if only_reads(caller) and is_blind(connection, caller, episode_id):
        raise Conflict("This case waits for a blind second read, which you may give. Ask a coordinator to print it.")
    [report] = load_reports(connection, [episode])
    wording = load_wording(connection, language)
    words = _filled(wording, report)
    pictures = first_pictures(report.photographs, Picture.PREVIEW) if kind == "letter" else {}
    particulars = {
        "label_patient": " · ".join(filter(None, (episode.name, episode.patient))) or episode.file,
        "label_born": episode.birth_date or episode.birth_year,
        "label_screened": f"{episode.started_on} · {episode.site}",
    }
    advice = report.action or ("awaiting_reader" if episode.tier is Tier.AUDIT else "incomplete")
    return Document(
        language=language,
        right_to_left=wording.right_to_left,
        programme=report.rules.name,
        contact=report.rules.contact,
        title=words[f"{kind}_title"],
        particulars=[(words[label], str(value)) for label, value in particulars.items() if value],
        text=words[f"{kind}_text"],
        eyes=[
            DocumentEye(title=words[f"{side}_eye"], findings=_findings(report, side, words), picture=pictures.get(side))
            for side in SIDES
        ],
        notes=[(words[label], text) for label, text in _notes(report).items() if text and kind == "letter"],
        action=report.action,
        advice=words[f"advice_{advice}"],
        reader=words["read_by" if report.review else "automated"],
        caveat=words["caveat"],
    )


def _filled(wording: Wording, report: Report) -> dict[str, str]:
    episode = report.episode
    values = {
        "name": episode.name or "",
        "patient": episode.patient or "",
        "site": episode.site,
        "date": episode.started_on,
        "due": report.due_on or "",
        "reader": report.review.reader if report.review else "",
        "programme": report.rules.name,
        "contact": report.rules.contact,
    }
    return {key: Template(text).substitute(values) for key, text in wording if isinstance(text, str)}


def _findings(report: Report, side: Laterality, words: dict[str, str]) -> list[str]:
    eye = report.eyes[side]
    keys = [str(eye.gradability) if eye.grade is None else f"grade_{eye.grade:d}"]
    referred_unread = not report.review and report.episode.tier in (Tier.URGENT, Tier.REFER)
    if referred_unread and (suspicion := suspicion_beyond(eye, worst_first(report.photographs, side))):
        keys = [f"suspected_{suspicion}", *([] if eye.grade is Grade.NO_DR else keys)]
    if eye.dme:
        keys.append(f"dme_{eye.dme:d}")
    if eye.treatment:
        keys.append(f"treated_{eye.treatment}")
    acuity = getattr(report.episode, f"acuity_{side}")
    return [words[key] for key in keys] + ([] if acuity is None else [f"{words['label_acuity']} {snellen(acuity)}"])


def _notes(report: Report) -> dict[str, str]:
    if report.review:
        others = [*report.review.other_findings, report.review.note]
    else:
        others = sorted({photograph.other_disease for photograph in report.photographs})
    return {
        "label_history": "; ".join(history_of(report.episode).concerns),
        "label_other_findings": "; ".join(filter(None, others)),
    }
