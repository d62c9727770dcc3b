"""The slip that a patient takes home from the camp, and the letter that goes to the eye doctor."""

from collections.abc import Iterable, Sequence
from datetime import date
from enum import Enum
from string import Template
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from retinaq.services.follow_up.languages import patients_language
from retinaq.services.follow_up.wording import DEFAULT_LANGUAGE, Wording, languages, load_wording
from retinaq.services.http.fields import LanguageTag, Query
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import only_reads, withheld_from
from retinaq.services.worklist.explanation import snellen
from retinaq.services.worklist.listing import first_pictures
from retinaq.services.worklist.reports import Report, load_reports
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Grade, Laterality, Picture
from retinaq.shared.refusal import Conflict
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.evidence import SIDES
from retinaq.shared.triage.reading import Action
from retinaq.shared.triage.steps import RETAKES

Kind = Literal["slip", "letter"]
BLIND = "This case waits for a blind second read, which you may give. Ask a coordinator to print it."


class DocumentQuery(Query):
    language: LanguageTag | None = Field(
        None, description="Without it, a slip is in the patient's language or their site's, and a letter in English"
    )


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
    steps: list[str] = Field(description="What is to be done beside the advice, such as a retake")
    reader: str
    caveat: str


class Words(dict[str, str]):
    """Each phrase, with this patient's values in place of its placeholders. It is filled in when it is asked for."""

    def __init__(self, wording: Wording, report: Report, due_on: date | None) -> None:
        episode, self._wording = report.episode, wording
        self._values = {
            "name": episode.name or "",
            "patient": episode.patient or "",
            "site": episode.site,
            "date": episode.started_on,
            "due": due_on or "",
            "reader": report.review.reader if report.review else "",
            "programme": report.rules.name,
            "contact": report.rules.contact,
        }
        self.update(programme_name=self["programme_name"], contact_line=self["contact_line"])
        self._values |= {"programme": self["programme_name"], "contact": self["contact_line"]}

    def __missing__(self, key: str) -> str:
        text: str = getattr(self._wording, key)
        return Template(text).substitute(self._values) if "$" in text else text


def compose(connection: Connection, caller: Caller, episode: Row[Any], kind: Kind, language: str | None) -> Document:
    """Word the decision of a row of `EPISODES`."""
    refuse_if_blind(connection, caller, episode)
    [report] = load_reports(connection, [episode])
    if language is None and kind == "slip":
        language = patients_language(connection, episode, languages(connection))
    return in_words(connection, report, kind, language or DEFAULT_LANGUAGE)


def refuse_if_blind(connection: Connection, caller: Caller, episode: Row[Any]) -> None:
    if blind_among(connection, caller, [episode]):
        raise Conflict(BLIND)


def blind_among(connection: Connection, caller: Caller, rows: Sequence[Row[Any]]) -> set[int]:
    """The ids of those episodes whose slip or letter would give away a first read to this caller."""
    if not only_reads(caller):
        return set()
    withheld = select(episodes.c.id).where(episodes.c.id.in_([row.id for row in rows]), withheld_from(caller))
    return set(connection.scalars(withheld))


def in_words(connection: Connection, report: Report, kind: Kind, language: str) -> Document:
    return in_wording(load_wording(connection, language), report, kind, language)


def in_wording(wording: Wording, report: Report, kind: Kind, language: str) -> Document:
    episode = report.episode
    words = Words(wording, report, report.due_on)
    pictures = first_pictures(report.photographs, Picture.PREVIEW) if kind == "letter" else {}
    particulars = {
        "label_patient": " · ".join(filter(None, (episode.name, episode.patient))) or episode.file,
        "label_born": episode.birth_date or episode.birth_year,
        "label_screened": f"{episode.started_on} · {episode.site}",
        "label_read": report.review and report.review.created_at.date(),
    }
    decision = report.decision
    notes = _notes(decision, words) if kind == "letter" else {}
    return Document(
        language=language,
        right_to_left=wording.right_to_left,
        programme=words["programme_name"],
        contact=words["contact_line"],
        title=words[f"{kind}_title"],
        particulars=[(words[label], str(value)) for label, value in particulars.items() if value],
        text=words[f"{kind}_text"],
        eyes=[
            DocumentEye(title=words[f"{side}_eye"], findings=_findings(report, side, words), picture=pictures.get(side))
            for side in SIDES
        ],
        notes=[(words[label], text) for label, text in notes.items() if text],
        action=decision.action,
        advice=words[f"advice_{decision.advice}"],
        steps=[words[f"step_{step}"] for step in decision.steps if step in RETAKES.values()],
        reader=words["read_by" if report.review else "automated"],
        caveat=words["caveat"],
    )


def _findings(report: Report, side: Laterality, words: dict[str, str]) -> list[str]:
    result = report.decision.eyes[side]
    eye = result.reading
    keys = ["missing" if result.missing else str(eye.gradability) if eye.grade is None else f"grade_{eye.grade:d}"]
    if result.suspected:
        keys = [f"suspected_{result.suspected}", *([] if eye.grade is Grade.NO_DR else keys)]
    if eye.dme:  # "no retinopathy" beside exudates would reassure wrongly
        keys = [*(key for key in keys if key != "grade_0"), f"dme_{eye.dme:d}"]
    if eye.treatment:
        keys.append(f"treated_{eye.treatment}")
    acuity = getattr(report.episode, f"acuity_{side}")
    return [words[key] for key in keys] + ([] if acuity is None else [f"{words['label_acuity']} {snellen(acuity)}"])


def _notes(decision: Decision, words: dict[str, str]) -> dict[str, str]:
    def worded(kind: str, codes: Iterable[Enum]) -> list[str]:
        return [words[f"{kind}_{code.name.lower()}"] for code in codes]

    others = [*worded("finding", decision.other_findings), *worded("suspected", decision.other_diseases)]
    return {
        "label_history": "; ".join(worded("history", decision.concerns)),
        "label_other_findings": "; ".join(dict.fromkeys([*others, *decision.notes])),
    }
